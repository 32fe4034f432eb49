"""Splits lines into cells, and works out a table's separator and header from its first. No I/O."""

import csv
import re
from collections import Counter, deque
from collections.abc import Iterable, Iterator, Sequence, Set
from dataclasses import dataclass

from guide._tables.table import TEXT_NAMES, USUAL_NAMES, Row, name_key

# Past the limit on a text. It bounds what an unclosed quote can hold in memory.
csv.field_size_limit(16 << 20)

_BAD_QUOTES = "Its quotes do not pair up. Put the cell in quotes, and double those inside it."
_SEPARATORS = "\t;,|"  # Among equals, the one that is rarer in prose and numbers comes first.
_NUMBER_OR_DATE = re.compile(r"[-+(]?[$€£]?\d[-+\d.,:/%TZeE) ]*")
_ONE_COLUMN_FITNESS = 0.6  # Another separator must split more of the rows alike than this.
_MAX_NAME_WORDS = 3
_MAX_NAME_LENGTH = 30


@dataclass(frozen=True)
class Dialect:
    separator: str
    is_padded: bool = False
    """Whether a space follows each separator."""


def split_records(lines: Iterable[str], dialect: Dialect, first_line: int = 1) -> Iterator[Row]:
    """A stray quote costs one row, and not the rest of the file."""
    feed = _RereadableLines(lines)
    separator, number = dialect.separator, first_line
    reader = csv.reader(feed, delimiter=separator, skipinitialspace=dialect.is_padded, strict=True)
    width = 0  # Of the row before.
    while True:
        feed.taken.clear()
        try:
            cells = next(reader)
        except StopIteration:
            return
        except csv.Error:
            cells = None
        if cells is not None and not (separator == "\t" and _are_whole_rows(feed.taken, width)):
            yield Row(number, cells, source=feed.taken[0] if len(feed.taken) == 1 else "")
            number, width = number + len(feed.taken), len(cells) or width
            continue
        line, *rest = feed.taken
        feed.again.extendleft(reversed(rest))
        # Most programs write TSV with no quoting, so there a quote is only a character.
        problem = None if separator == "\t" else _BAD_QUOTES
        yield Row(number, line.rstrip("\r\n").split(separator), problem, line)
        number += 1


def _are_whole_rows(lines: list[str], width: int) -> bool:
    """Whether these are rows of their own, which two stray quotes happen to enclose."""
    return len(lines) > 1 and width > 1 and all(line.count("\t") == width - 1 for line in lines)


class _RereadableLines:
    def __init__(self, lines: Iterable[str]) -> None:
        self.taken: list[str] = []
        self.again: deque[str] = deque()
        self._lines = iter(lines)

    def __iter__(self) -> "_RereadableLines":
        return self

    def __next__(self) -> str:
        line = self.again.popleft() if self.again else next(self._lines)
        self.taken.append(line)
        return line


@dataclass(frozen=True)
class HeaderPlace:
    index: int | None
    """Among the rows of the sample. None if the table has no header."""
    is_guess: bool = False


def find_dialect(lines: Sequence[str], usual_separator: str, names: Set[str]) -> Dialect:
    """`names` are the keys of the columns that the user asked for."""
    known = USUAL_NAMES | names

    def fitness(dialect: Dialect) -> tuple[bool, float, bool]:
        rows = [row for row in split_records(lines, dialect) if filled(row) and not is_comment(row)]
        width = commonest(len(row.cells) for row in rows)
        is_usual = dialect.separator == usual_separator
        if width < 2:
            return False, _ONE_COLUMN_FITNESS if is_usual else 0, is_usual
        sound = [row for row in rows if not row.problem and len(row.cells) > 1]
        is_named = any(name_key(cell) in known for row in sound[:5] for cell in row.cells)
        share = sum(len(row.cells) == width for row in sound) / len(rows)
        return is_named, share, False

    dialects = [_dialect_for(lines, separator) for separator in _SEPARATORS]
    best = max(dialects, key=fitness)
    # Commas in the texts of a TSV file with one column do not make more columns.
    return Dialect("\t") if usual_separator == "\t" and not fitness(best)[0] else best


def _dialect_for(lines: Sequence[str], separator: str) -> Dialect:
    first = next((line for line in lines if separator in line and not line.startswith("#")), "")
    is_padded = 0 < first.count(separator) == first.count(f"{separator} ")
    return Dialect(separator, is_padded and separator != "\t")


def find_header(rows: Sequence[Row], names: Set[str], has_header: bool | None) -> HeaderPlace:
    """`rows` are not blank. Whatever stands above a header is a title."""
    if has_header is False or not rows:
        return HeaderPlace(None)
    keys = [set(map(name_key, row.cells)) for row in rows]
    if _is_list(rows, names):
        return HeaderPlace(0)

    usual = commonest(filled(row) for row in rows if not is_comment(row))
    full = (i for i, row in enumerate(rows) if filled(row) >= usual and not is_comment(row))
    first_full = next(full, 0)
    wide = [index for index, row in enumerate(rows) if filled(row) >= min(usual, 2)]
    if asked := [index for index in wide if names and names <= keys[index]]:
        return HeaderPlace(asked[0])
    # A header may have empty cells, and a row of group names or export details may be full.
    near = [index for index in wide if index <= first_full + 2 and _may_be_names(rows, index)]
    familiar = {index: len(keys[index] & USUAL_NAMES) for index in near}
    # Below a full row, one familiar word is more likely somebody's text.
    if named := [index for index in near if familiar[index] > (index > first_full)]:
        return HeaderPlace(max(named, key=familiar.__getitem__))

    # A header has a name for every column that is in use, bar perhaps a column of row numbers.
    top = next((i for i in wide if i < first_full and _span(rows[i]) >= usual), first_full)
    if has_header:
        return HeaderPlace(top)
    if not _may_be_names(rows, top):
        return HeaderPlace(None)
    return _judge(rows, top)


def _is_list(rows: Sequence[Row], names: Set[str]) -> bool:
    """Whether this is one named column of texts, in which commas may stand unquoted."""
    first = rows[0].cells
    if len(first) > 1 or name_key(first[0]) not in (names or TEXT_NAMES):
        return False
    below = (name_key(cell) for row in rows[1:4] if len(row.cells) > 1 for cell in row.cells)
    return (USUAL_NAMES | names).isdisjoint(below)  # Otherwise it is a title.


def _may_be_names(rows: Sequence[Row], index: int) -> bool:
    """A name is no number, and does not come again in its column."""
    return not any(
        _NUMBER_OR_DATE.fullmatch(cell) or cell in below for cell, below in _columns(rows, index)
    )


def _judge(rows: Sequence[Row], top: int) -> HeaderPlace:
    """For a first row of unfamiliar words: is it unlike the rows below?"""
    columns = [(cell, below) for cell, below in _columns(rows, top) if below]
    if any(all(map(_NUMBER_OR_DATE.fullmatch, below)) for _, below in columns):
        return HeaderPlace(top)
    if not columns or not all(_is_short(cell) for cell, _ in columns):
        return HeaderPlace(None, is_guess=len(columns) > 1)
    is_unlike = any(
        len(set(below)) <= len(below) / 2
        or (len(columns) > 1 and sum(map(len, below)) / len(below) > 2 * len(cell))
        for cell, below in columns
    )
    return HeaderPlace(top if is_unlike else None, is_guess=True)


def _columns(rows: Sequence[Row], top: int) -> list[tuple[str, list[str]]]:
    """Each filled cell of a row, with the filled cells below it."""
    columns = []
    for index, cell in enumerate(rows[top].cells):
        if cell.strip():
            below = (row.cells[index].strip() for row in rows[top + 1 :] if index < len(row.cells))
            columns.append((cell.strip(), list(filter(None, below))))
    return columns


def _is_short(cell: str) -> bool:
    return len(cell.split()) <= _MAX_NAME_WORDS and len(cell) <= _MAX_NAME_LENGTH


def _span(row: Row) -> int:
    return max((index + 1 for index, cell in enumerate(row.cells) if cell.strip()), default=0)


def filled(row: Row) -> int:
    return sum(bool(cell.strip()) for cell in row.cells)


def is_comment(row: Row) -> bool:
    return row.cells[0].startswith("# ")


def commonest(counts: Iterable[int]) -> int:
    """The largest among equals."""
    tally = Counter(counts)
    return max(tally, key=lambda count: (tally[count], count), default=0)
