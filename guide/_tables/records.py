"""Splits lines into cells, so that a stray quote costs one row and not the rest of the file."""

import csv
from collections import deque
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from guide._tables.table import Row

# Past the limit on a text. It bounds what an unclosed quote can hold in memory.
csv.field_size_limit(16 << 20)

_BAD_QUOTES = "Its quotes do not pair up. Put the cell in quotes, and double those inside it."


@dataclass(frozen=True)
class Dialect:
    separator: str
    is_padded: bool = False
    """Whether a space follows each separator."""


def split_records(lines: Iterable[str], dialect: Dialect, first_line: int = 1) -> Iterator[Row]:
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
