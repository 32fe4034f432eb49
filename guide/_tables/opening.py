"""Tells which kind of table a file holds, and reads its texts: one a line, or one column."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from guide._tables import UnreadableFile
from guide._tables.lines import LineReader, open_lines
from guide._tables.table import SAMPLE_LINES, Row, TextTable, is_number, name_key

_BATCH_TEXTS = 500
_BATCH_BYTES = 1 << 20
_JSON_SUFFIXES = (".jsonl", ".ndjson", ".json")
_TAB_SUFFIXES = (".tsv", ".tab")
_SAMPLE_CHARACTERS = 1 << 20
_LEAST_SAMPLE_LINES = 10


class Entry(NamedTuple):
    text: str
    """Empty for a blank line or cell, and when there is a problem."""
    row: Row
    problem: str | None = None
    """Why the text could not be read."""
    column: int = 0
    """The text's place among the row's cells."""


class TextReader(NamedTuple):
    """Can be read once, in constant memory."""

    reader: LineReader
    table: TextTable | None = None
    column: int = 0

    def batches(self) -> Iterator[list[Entry]]:
        """One entry for each line or row, in order. Lines come as soon as they arrive."""
        return self._lines() if self.table is None else self._rows(self.table)

    def _lines(self) -> Iterator[list[Entry]]:
        count = 0
        for lines in self.reader.as_they_arrive():
            for start in range(0, len(lines), _BATCH_TEXTS):
                numbered = enumerate(lines[start : start + _BATCH_TEXTS], count + start + 1)
                yield [self._line(number, line.rstrip("\r\n")) for number, line in numbered]
            count += len(lines)

    def _line(self, number: int, text: str) -> Entry:
        problem = self.reader.encoding_problem(text)
        return Entry("" if problem else text, Row(number, [text]), problem)

    def _rows(self, table: TextTable) -> Iterator[list[Entry]]:
        batch: list[Entry] = []
        batch_start = 0
        for row in table.rows():
            problem = table.problem_in(row, self.column)
            text = "" if problem else row.cells[self.column]
            batch.append(Entry(text, row, problem, self.column))
            if len(batch) == _BATCH_TEXTS or self.reader.bytes_read - batch_start > _BATCH_BYTES:
                yield batch
                batch, batch_start = [], self.reader.bytes_read
        if batch:
            yield batch


@contextmanager
def open_texts(
    path: Path | None,
    column: str | None = None,
    encoding: str | None = None,
    has_header: bool | None = None,
) -> Iterator[TextReader]:
    """Raises UnreadableFile or WhichColumn.

    Only a file's suffix or an option makes it a table, since prose has commas too.
    """
    with open_lines(path, encoding) as reader:
        if column is None and not has_header and not has_table_suffix(path):
            yield TextReader(reader)
        else:
            table = read_table(reader, [column], has_header)
            yield TextReader(reader, table, _text_column(table, column))


def _text_column(table: TextTable, column: str | None) -> int:
    if not table.in_use:
        raise UnreadableFile(f"{table.reader.name} is empty. Export it again.")
    if column is not None:
        return table.find(column, "--column")
    if len(table.in_use) > 1 and table.has_rows:
        raise table.which_column(f"has {len(table.in_use)} columns", "--column")
    return table.in_use[0]


def has_table_suffix(path: Path | None) -> bool:
    return path is not None and path.suffix.lower() in (".csv", *_TAB_SUFFIXES, *_JSON_SUFFIXES)


def read_table(
    reader: LineReader, columns: Sequence[str | None] = (), has_header: bool | None = None
) -> TextTable:
    """`columns` are those that will be asked for. Their names show where the header is."""
    # Here, so that a command that is given plain texts starts sooner.
    from guide._tables.delimited import DelimitedTable
    from guide._tables.json_lines import JsonLinesTable

    lines = iter(reader)
    start = _sample(lines)
    suffix = Path(reader.name).suffix.lower()
    if suffix in _JSON_SUFFIXES or _looks_like_json(start):
        return JsonLinesTable(reader, start, lines)
    # Without a tab, a TSV file has one column. If several are needed, its name must be wrong.
    is_tabbed = suffix in _TAB_SUFFIXES and (
        len(columns) < 2 or any("\t" in line for line in start)
    )
    return DelimitedTable(
        reader,
        start,
        lines,
        usual_separator="\t" if is_tabbed else ",",
        names={name_key(column) for column in columns if column and not is_number(column)},
        has_header=has_header,
    )


def _sample(lines: Iterator[str]) -> list[str]:
    start, length, filled = [], 0, 0
    for line in lines:
        start.append(line)
        length += len(line)
        filled += not line.isspace()
        if filled >= SAMPLE_LINES or (
            length > _SAMPLE_CHARACTERS and len(start) >= _LEAST_SAMPLE_LINES
        ):
            break
    return start


def _looks_like_json(start: list[str]) -> bool:
    lines = [line.strip() for line in start if not line.isspace()]
    return sum(line.startswith("{") and line.endswith("}") for line in lines) > len(lines) / 2
