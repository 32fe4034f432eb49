"""Opens a file, or standard input, and tells which kind of table it holds."""

import io
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import cast

from guide._tables.errors import UnreadableFile
from guide._tables.lines import LineReader
from guide._tables.names import name_key
from guide._tables.table import SAMPLE_LINES, Table, is_number

_JSON_SUFFIXES = (".jsonl", ".ndjson", ".json")
_TAB_SUFFIXES = (".tsv", ".tab")
_SAMPLE_CHARACTERS = 1 << 20
_LEAST_SAMPLE_LINES = 10


def has_table_suffix(path: Path | None) -> bool:
    return path is not None and path.suffix.lower() in (".csv", *_TAB_SUFFIXES, *_JSON_SUFFIXES)


def is_standard_input(path: Path | None) -> bool:
    return path is None or str(path) == "-"


@contextmanager
def open_lines(path: Path | None, encoding: str | None) -> Iterator[LineReader]:
    if path is None or is_standard_input(path):
        yield LineReader(cast(io.BufferedIOBase, sys.stdin.buffer), "The input", encoding)
    else:
        with path.open("rb") as stream:
            yield LineReader(stream, str(path), encoding)


def read_lines(path: Path, encoding: str | None) -> list[str]:
    """A whole file, without line endings or the blank lines at its end. Raises UnreadableFile."""
    with open_lines(path, encoding) as reader:
        lines = [line.rstrip("\r\n") for line in reader]
    for number, line in enumerate(lines, 1):
        if problem := reader.encoding_problem(line):
            raise UnreadableFile(f"{path}, line {number}: {problem}")
    while lines and not lines[-1].strip(" \t"):
        lines.pop()
    return lines


def read_table(
    reader: LineReader, columns: Sequence[str | None] = (), has_header: bool | None = None
) -> Table:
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
