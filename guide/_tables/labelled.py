"""Texts with their labels, for training and evaluation."""

import unicodedata
from collections import Counter
from collections.abc import Callable, Sequence
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from guide._tables import UnreadableFile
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


def read_labelled(path: Path, reading: Reading) -> list[tuple[str, str]]:
    """Each row's text, with each of its labels. Raises UnreadableFile, WhichColumn or WhichLabels.

    Rows that lack either are left out, and each label gets its commonest spelling. `notify` is
    told of both.
    """
    rows = read_pairs(path, reading)
    reading.cells.check(cell for _, cell in rows)
    pairs = [(text, label) for text, cell in rows for label in reading.cells.labels_in(cell)]
    counts = Counter(label for _, label in pairs)
    usual = {label_key(label): label for label, _ in reversed(counts.most_common())}
    spelling = {label: usual[label_key(label)] for label in counts}
    if respelled := sum(count for label, count in counts.items() if spelling[label] != label):
        reading.notify(
            f"Labels that differ only in case or punctuation count as one ({respelled:,} rows)."
        )
    return [(text, spelling[label]) for text, label in pairs]


def read_pairs(
    path: Path, reading: Reading, text_names: Sequence[str] = TEXT_NAMES
) -> list[tuple[str, str]]:
    """Each row's text, and its cell of labels as it is spelled."""
    text_column, label_column, encoding, has_header, notify, _ = reading
    with open_lines(path, encoding) as reader:
        table = read_table(reader, [text_column, label_column], has_header)
        rows = list(table.rows())
    if not rows:
        raise UnreadableFile(f"{reader.name} has no rows. Export it again.")
    texts, labels = _choose_columns(table, rows, text_column, label_column, text_names)
    lookalikes = filter(None, (lookalike_note(row.line, row.cells[texts]) for row in rows))
    for note in [*table.notes, *islice(lookalikes, 1)]:
        notify(note)

    pairs, incomplete = [], []
    for row in rows:
        if problem := table.problem_in(row, texts) or table.problem_in(row, labels):
            raise UnreadableFile(f"{reader.name}, line {row.line}: {problem}")
        text, label = row.cells[texts], unicodedata.normalize("NFC", row.cells[labels].strip())
        if text.strip() and label:
            pairs.append((text, label))
        else:
            incomplete.append(row.line)
    if not pairs:
        raise UnreadableFile(f"{reader.name} has no row with both a text and a label.")
    if incomplete:
        notify(
            f"Left out {len(incomplete):,} of {len(rows):,} rows for lack of a text or a label, "
            f"first on line {incomplete[0]}."
        )
    return pairs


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
