"""JSON Lines: one object a line, whose keys are the columns."""

import json
import re
from collections.abc import Iterator
from itertools import chain

from guide._tables import UnreadableFile
from guide._tables.lines import LineReader
from guide._tables.table import CODE_FENCE, Row, TextTable, Value, name_key

# Numbers stay as they were written, since every cell is used as text.
_decode = json.JSONDecoder(parse_int=str, parse_float=str, strict=False).decode
_BARE_STRING_KEY = "text"
_STRING = r'"(?:[^"\\]++|\\.)*+"'
_MEMBER = re.compile(rf"(?P<key>{_STRING})\s*:\s*(?P<value>{_STRING}|[-+.\w]+)|{_STRING}")
_SURROGATE = re.compile("[\ud800-\udfff]")


class _Nested(str):
    """Stands for a list or an object."""


class Listed(_Nested):
    """Stands for a list of strings or numbers, such as a text's labels."""

    items: list[str]


class JsonLinesTable(TextTable):
    def __init__(self, reader: LineReader, start: list[str], rest: Iterator[str]) -> None:
        """`start` and `rest` are the reader's lines."""
        super().__init__(reader)
        self._lines = chain(start, rest)
        sample = list(filter(_is_content, start))
        records = [record for line in sample if (record := _parse(line))]
        if sample and (not records or sample[0].strip() in ("[", "{")):
            raise UnreadableFile(
                f"{reader.name} is not JSON Lines, which has one object on each line. "
                "Convert a JSON array with: jq -c '.[]'"
            )
        self.names = list(dict.fromkeys(key for record in records for key in record))
        self.in_use = list(range(len(self.names)))
        # A key in another case is the same column, unless one record uses both spellings.
        self._keys = [name_key(name) for name in self.names]
        if all(len(set(map(name_key, record))) == len(record) for record in records):
            self.in_use = [i for i, key in enumerate(self._keys) if self._keys.index(key) == i]

    def rows(self) -> Iterator[Row]:
        for number, line in enumerate(self._lines, 1):
            if not _is_content(line):
                continue
            source = line.strip()
            record = _parse(source)
            if record is None:
                problem = "It is not a JSON object. Look for a stray comma or quote."
                yield Row(number, [""] * len(self.names), problem, source)
            else:
                yield Row(number, self._cells(record), source=source)

    def problem_in(self, row: Row, column: int) -> str | None:
        if isinstance(row.cells[column], _Nested):
            return f"Its {self.names[column]} is a list or an object. Make it a string."
        # An undecodable byte shows in the source, where an escaped surrogate does not.
        problem = row.problem or self.reader.encoding_problem(row.source)
        if not problem and _SURROGATE.search(row.cells[column]):
            return "It holds half of a surrogate pair, as when an emoji is cut. Remove that."
        return problem

    def format_row(self, row: Row, added: dict[str, Value]) -> str:
        if row.problem:
            return json.dumps({"unreadable": row.source} | added) + "\n"
        # The record's own text is kept, so that no number or escape changes on the way.
        members = (
            row.source[1:-1] if row.source[0] == "{" else f'"{_BARE_STRING_KEY}": {row.source}'
        )
        own = _parse(row.source) or {}
        added = {f"guide_{name}" if name in own else name: value for name, value in added.items()}
        return f"{{{members}{', ' if own else ''}{json.dumps(added)[1:]}\n"

    def with_cell(self, row: Row, column: int, text: str) -> Row:
        def rewritten(member: re.Match[str]) -> str:
            is_it = member["key"] and name_key(_decode(member["key"])) == self._keys[column]
            if is_it and _as_cell(_decode(member["value"])) == row.cells[column]:
                return f"{member['key']}: {json.dumps(text)}"
            return member[0]

        source = _MEMBER.sub(rewritten, row.source) if row.source[0] == "{" else json.dumps(text)
        return Row(row.line, self._cells(_parse(source) or {}), source=source)

    def _cells(self, record: dict[str, object]) -> list[str]:
        if all(name in record for name in self.names):
            return [_as_cell(record[name]) for name in self.names]
        respelled = {name_key(name): value for name, value in record.items()}
        columns = zip(self.names, self._keys, strict=True)
        return [_as_cell(record.get(name, respelled.get(key))) for name, key in columns]


def _is_content(line: str) -> bool:
    return bool(line.strip()) and not line.lstrip().startswith((CODE_FENCE, "//", "#"))


def _parse(line: str) -> dict[str, object] | None:
    try:
        value = _decode(line.strip())
    except (ValueError, RecursionError):
        return None
    if isinstance(value, str):
        return {_BARE_STRING_KEY: value}
    return value if isinstance(value, dict) else None


def _as_cell(value: object) -> str:
    match value:
        case str():
            return value
        case bool():
            return json.dumps(value)
        case list() if all(isinstance(item, str) for item in value):
            listed = Listed()
            listed.items = value
            return listed
        case list() | dict():
            return _Nested()
    return ""  # null, or the NaN that pandas writes for it
