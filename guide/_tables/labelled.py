"""Texts with their labels, for training and evaluation."""

import unicodedata
from collections import Counter
from collections.abc import Callable, Sequence
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from guide._tables import UnreadableFile
from guide._tables.json_lines import Listed
from guide._tables.lines import lookalike_note, open_lines
from guide._tables.opening import read_table
from guide._tables.several_labels import LabelCells
from guide._tables.table import LABEL_NAMES, TEXT_NAMES, Row, TextTable, label_key

Notify = Callable[[str], None]

_OPTIONS = "--text-column and --label-column"


class Reading(NamedTuple):
    """How the user asked for files to be read."""

    text_column: str | None = None
    label_column: str | None = None
    encoding: str | None = None
    has_header: bool | None = None
    notify: Notify = lambda note: None
    cells: LabelCells = LabelCells()


class LabelledRow(NamedTuple):
    line: int
    text: str
    cell: str
    """Its labels, as they are spelled."""


class LabelledTable(NamedTuple):
    name: str
    rows: list[LabelledRow]
    reading: Reading

    def pairs(self, *, keep_unlabelled: bool = False) -> list[tuple[str, str]]:
        """Each usable row's text and cell."""
        if not any(self._is_usable(row, False) for row in self.rows):
            raise UnreadableFile(f"{self.name} has no row with both a text and a label.")
        return [(row.text, row.cell) for row in self.rows if self._is_usable(row, keep_unlabelled)]

    def note_left_out(self, *, keep_unlabelled: bool = False) -> None:
        if left_out := [row for row in self.rows if not self._is_usable(row, keep_unlabelled)]:
            lack = "a text" if keep_unlabelled else "a text or a label"
            self.reading.notify(
                f"Left out {len(left_out):,} of {len(self.rows):,} rows for lack of {lack}, "
                f"first on line {left_out[0].line}."
            )

    def examples(self, *, keep_unlabelled: bool = False) -> list[tuple[str, list[str]]]:
        """Each text with its labels, in their commonest spellings. Raises WhichLabels."""
        cells, pairs = self.reading.cells, self.pairs(keep_unlabelled=keep_unlabelled)
        self.note_left_out(keep_unlabelled=keep_unlabelled)
        cells.check(cell for _, cell in pairs)
        counts = Counter(label for _, cell in pairs for label in cells.labels_in(cell))
        usual = {label_key(label): label for label, _ in reversed(counts.most_common())}
        spelling = {label: usual[label_key(label)] for label in counts}
        if respelled := sum(count for label, count in counts.items() if spelling[label] != label):
            self.reading.notify(
                f"Labels that differ only in case or punctuation count as one ({respelled:,} rows)."
            )
        return [(text, [spelling[each] for each in cells.labels_in(cell)]) for text, cell in pairs]

    def count_labels(self) -> int:
        return len({label_key(label) for row in self.rows for label in self._labels_of(row)})

    def _is_usable(self, row: LabelledRow, keep_unlabelled: bool) -> bool:
        return bool(row.text.strip() and (keep_unlabelled or self._labels_of(row)))

    def _labels_of(self, row: LabelledRow) -> list[str]:
        return self.reading.cells.labels_in(row.cell)


def read_labelled(path: Path, reading: Reading) -> list[tuple[str, str]]:
    """Each row's text, with each of its labels. Raises UnreadableFile, WhichColumn, WhichLabels."""
    examples = read_rows(path, reading).examples()
    return [(text, label) for text, labels in examples for label in labels]


def read_rows(
    path: Path, reading: Reading, text_names: Sequence[str] = TEXT_NAMES
) -> LabelledTable:
    """Raises UnreadableFile or WhichColumn."""
    text_column, label_column, encoding, has_header, notify, cells = reading
    with open_lines(path, encoding) as reader:
        table = read_table(reader, [text_column, label_column], has_header)
        rows = list(table.rows())
    if not rows:
        raise UnreadableFile(f"{reader.name} has no rows. Export it again.")
    texts, labels = _choose_columns(table, rows, text_column, label_column, text_names)
    lookalikes = filter(None, (lookalike_note(row.line, row.cells[texts]) for row in rows))
    for note in [*table.notes, *islice(lookalikes, 1)]:
        notify(note)

    found = []
    for row in rows:
        cell = row.cells[labels]
        if isinstance(cell, Listed):
            if not cells.separator:
                raise UnreadableFile(
                    f"{reader.name}, line {row.line}: Its label is a list. If a text may have "
                    "several, add --label-separator ';'. If not, make it a string."
                )
            cell = cells.separator.join(cell.items)
            row = Row(
                row.line, [*row.cells[:labels], cell, *row.cells[labels + 1 :]], source=row.source
            )
        if problem := table.problem_in(row, texts) or table.problem_in(row, labels):
            raise UnreadableFile(f"{reader.name}, line {row.line}: {problem}")
        cell = unicodedata.normalize("NFC", cell.strip())
        found.append(LabelledRow(row.line, row.cells[texts], cell))
    return LabelledTable(reader.name, found, reading)


def _choose_columns(
    table: TextTable,
    rows: Sequence[Row],
    text_column: str | None,
    label_column: str | None,
    text_names: Sequence[str],
) -> tuple[int, int]:
    if len(table.in_use) < 2:
        raise UnreadableFile(
            f"{table.reader.name} has one column, but needs one of texts and one of labels, "
            "with a comma, a semicolon or a tab between them."
        )
    texts = None if text_column is None else table.find(text_column, "--text-column")
    labels = None if label_column is None else table.find(label_column, "--label-column")
    if texts is None:
        texts = _usual_column(table, text_names, other_than=labels)
    if labels is None:
        labels = _usual_column(table, LABEL_NAMES, other_than=texts)

    rest = [column for column in table.in_use if column not in (texts, labels)]
    if len(table.in_use) == 2 and not any(table.names[c].casefold() == "id" for c in rest):
        rest.sort(key=lambda column: _variety(rows, column))
        texts = rest.pop() if texts is None else texts
        labels = rest.pop() if labels is None else labels
    if texts is None and labels is None:
        raise table.which_column("does not say where its texts and labels are", _OPTIONS)
    if texts is None:
        raise table.which_column("does not say where its texts are", "--text-column")
    if labels is None:
        raise table.which_column("does not say where its labels are", "--label-column")
    if texts == labels:
        raise table.which_column("needs one column for texts and another for labels", _OPTIONS)
    return texts, labels


def _usual_column(table: TextTable, names: Sequence[str], other_than: int | None) -> int | None:
    for candidates in (names[:1], names):
        found = {column for name in candidates for column in table.named(name)} - {other_than}
        if len(found) == 1:
            return found.pop()
    return None


def _variety(rows: Sequence[Row], column: int) -> tuple[int, int]:
    """Labels repeat more than texts do, and are shorter."""
    cells = [row.cells[column] for row in rows]
    return len(set(cells)), sum(map(len, cells))
