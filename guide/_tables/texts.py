"""The texts in a file: one a line, or one column of a table."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from guide._tables.errors import UnreadableFile
from guide._tables.lines import LineReader
from guide._tables.opening import has_table_suffix, open_lines, read_table
from guide._tables.table import Row, Table

_BATCH_TEXTS = 500
_BATCH_BYTES = 1 << 20


class Entry(NamedTuple):
    text: str
    """Empty for a blank line or cell, and when there is a problem."""
    row: Row
    problem: str | None = None
    """Why the text could not be read."""


class Texts(NamedTuple):
    """Can be read once, in constant memory."""

    reader: LineReader
    table: Table | None = None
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

    def _rows(self, table: Table) -> Iterator[list[Entry]]:
        batch: list[Entry] = []
        batch_start = 0
        for row in table.rows():
            problem = table.problem_in(row, self.column)
            batch.append(Entry("" if problem else row.cells[self.column], row, problem))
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
) -> Iterator[Texts]:
    """Raises UnreadableFile or WhichColumn. With no path, or `-`, it reads standard input.

    Only a file's suffix or an option makes it a table, since prose has commas too.
    """
    with open_lines(path, encoding) as reader:
        if column is None and not has_header and not has_table_suffix(path):
            yield Texts(reader)
        else:
            table = read_table(reader, [column], has_header)
            yield Texts(reader, table, _text_column(table, column))


def _text_column(table: Table, column: str | None) -> int:
    if not table.in_use:
        raise UnreadableFile(f"{table.reader.name} is empty. Export it again.")
    if column is not None:
        return table.find(column, "--column")
    if len(table.in_use) > 1:
        raise table.which_column(f"has {len(table.in_use)} columns", "--column")
    return table.in_use[0]
