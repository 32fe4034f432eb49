"""CSV and TSV, as spreadsheets save them."""

import re
from collections.abc import Iterable, Iterator, Sequence, Set
from dataclasses import replace
from itertools import chain

from guide._tables import UnreadableFile
from guide._tables.layout import (
    Dialect,
    commonest,
    filled,
    find_dialect,
    find_header,
    split_records,
)
from guide._tables.lines import LineReader
from guide._tables.table import CODE_FENCE, Row, TextTable, Value, inert, not_a_formula

_SEPARATOR_HINT = re.compile(r'"?sep=([^"\r\n])"?\s*')  # Excel's own


class DelimitedTable(TextTable):
    is_for_spreadsheets = True

    def __init__(
        self,
        reader: LineReader,
        start: list[str],
        rest: Iterator[str],
        *,
        usual_separator: str,
        names: Set[str],
        has_header: bool | None,
    ) -> None:
        """`start` and `rest` are the reader's lines. `names` are those the user asked for."""
        super().__init__(reader)
        self._is_fenced = bool(start) and start[0].startswith(CODE_FENCE)
        hint = _SEPARATOR_HINT.fullmatch(start[0]) if start else None
        skipped = 1 if hint or self._is_fenced else 0
        start = start[skipped:]
        dialect = Dialect(hint[1]) if hint else find_dialect(start, usual_separator, names)
        self._separator = dialect.separator
        self._records = split_records(chain(start, rest), dialect, skipped + 1)

        sample = list(filter(filled, self._unfenced(split_records(start, dialect, skipped + 1))))
        header = find_header(sample, names, has_header)
        self._header = Row(0, [])  # On line 0 if there is none.
        if header.index is None:
            self.names = [""] * commonest(len(row.cells) for row in sample)
        else:
            sample = sample[header.index :]
            if header.index:
                self.notes.append(f"What is above the header on line {sample[0].line} is left out.")
            self._header, self.has_rows = sample[0], len(sample) > 1
            self.names = list(sample[0].cells)
            if problem := sample[0].problem or reader.encoding_problem("".join(self.names)):
                raise UnreadableFile(f"{reader.name}, line {self._header.line}: {problem}")
        self.in_use = [
            index
            for index in range(len(self.names))
            if any(index < len(row.cells) and row.cells[index].strip() for row in sample)
        ]
        if header.is_guess:
            taken = "a header" if self._header.line else "data"
            option = "--no-header" if self._header.line else "--header"
            self.notes.append(f"Line {sample[0].line} is read as {taken}. If wrong, add {option}.")

    def rows(self) -> Iterator[Row]:
        previous_blanks = 0
        for row in self._unfenced(self._records):
            if row.line <= self._header.line:
                continue
            if not filled(row):
                previous_blanks += 1
                continue
            if len(self.names) == 1:  # With one column, a blank line is a row with an empty cell.
                yield from (Row(line, [""]) for line in range(row.line - previous_blanks, row.line))
            previous_blanks = 0
            yield self._fitted(row)

    def format_header(self, added: Sequence[str]) -> str:
        return self._format(self._header, added) if self._header.line else ""

    def format_row(self, row: Row, added: dict[str, Value]) -> str:
        return self._format(row, map(inert, added.values()))

    def with_cell(self, row: Row, column: int, text: str) -> Row:
        cell = not_a_formula(text)  # It may be from the middle of a stranger's page.
        return Row(row.line, [*row.cells[:column], cell, *row.cells[column + 1 :]])

    def _unfenced(self, rows: Iterable[Row]) -> Iterator[Row]:
        return (row for row in rows if not (self._is_fenced and row.source.strip() == CODE_FENCE))

    def _fitted(self, row: Row) -> Row:
        """The row with one cell for each column, if it can have that."""
        width, cells = len(self.names), row.cells
        if len(cells) == width and not row.problem:
            return row
        if width == 1 and row.source and any(cells[1:] if not row.problem else cells):
            return Row(row.line, [row.source.rstrip("\r\n")])
        if any(cell.strip() for cell in cells[width:]):
            problem = row.problem or (
                f"It has {len(cells)} cells, but the table has {width} columns. "
                f"Put quotes around a text that holds {self._separator!r}."
            )
            return replace(row, problem=problem)
        return replace(row, cells=[*cells[:width], *[""] * (width - len(cells))])

    def _format(self, row: Row, added: Iterable[str]) -> str:
        cells, width = self._as_written(row), len(self.names)
        # Surplus cells go last, so that what is added stays under its heading.
        ordered = [*cells[:width], *map(self._quoted, added), *cells[width:]]
        return self._separator.join(ordered) + "\n"

    def _as_written(self, row: Row) -> list[str]:
        """Some readers of TSV know quoting and most do not, so neither may be added nor lost."""
        if self._separator == "\t" and '"' in row.source and "\t" not in "".join(row.cells):
            written = row.source.rstrip("\r\n").split("\t")[: len(row.cells)]
            return [*written, *row.cells[len(written) :]]
        return list(map(self._quoted, row.cells))

    def _quoted(self, cell: str) -> str:
        has_quote = cell.startswith('"') if self._separator == "\t" else '"' in cell
        # Before Python 3.13, csv.writer leaves a CR unquoted unless it ends lines with one.
        if has_quote or self._separator in cell or "\n" in cell or "\r" in cell:
            return '"' + cell.replace('"', '""') + '"'
        return cell
