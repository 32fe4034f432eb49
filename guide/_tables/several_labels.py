"""Cells such as `billing;urgent`, which may be several labels or one. Only the user knows."""

import re
from collections.abc import Iterable
from typing import NamedTuple

from guide._tables import WhichLabels
from guide._tables.table import label_key

_LIST = re.compile(r"[\[({](.*)[\])}]", re.DOTALL)


class LabelCells(NamedTuple):
    """What the user said of them."""

    separator: str | None = None
    are_whole: bool = False

    def labels_in(self, cell: str) -> list[str]:
        """None for an empty cell, or an empty list."""
        labels = _parts(cell, self.separator) if self.separator else [cell]
        return list(dict.fromkeys(filter(None, labels)))

    def check(self, cells: Iterable[str], known: Iterable[str] = ()) -> None:
        """Raises WhichLabels if it is not said, and matters. Each of `known` is one label."""
        if self.separator or self.are_whole:
            return
        known, cells = set(map(label_key, known)), set(cells)
        keys = known | {label_key(part) for cell in cells for part in _parts(cell, None)}
        for cell in sorted(cells):
            if label_key(cell) not in known and (separator := _separator_in(cell, keys)):
                raise WhichLabels(
                    f"some labels look like several, with {separator!r} between them. If they are, "
                    f"add --label-separator {separator!r}. If each is one, add --whole-labels."
                )


def _separator_in(cell: str, keys: set[str]) -> str | None:
    """The more usual a sign is within a name, the more parts must be labels by themselves."""
    for separator in ";|,/+& ":
        if separator in cell and len(parts := _parts(cell, separator)) > 1:
            alone = [label_key(part) in keys for part in parts]
            if separator == ";" or (any(alone) if separator in "|," else all(alone)):
                return separator
    return None


def _parts(cell: str, separator: str | None) -> list[str]:
    """pandas writes a list as `['billing', 'urgent']`."""
    listed = _LIST.fullmatch(cell)
    inside, margin = (listed[1], " \t\r\n'\"") if listed else (cell, None)
    parts = inside.split(separator) if separator else [inside]
    return [label for part in parts if (label := part.strip(margin))]
