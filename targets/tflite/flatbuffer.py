"""Reads single fields of a flatbuffer by slot, checking bounds.

LiteRT ships no schema for metadata, and its model schema is too slow to import for a few fields.
"""

import struct
from dataclasses import dataclass


class DamagedFlatbuffer(Exception):
    """An offset points outside the data."""


@dataclass(frozen=True, slots=True)
class Table:
    """Absent fields read as zero, empty or None."""

    data: bytes
    position: int

    @classmethod
    def root(cls, data: bytes) -> "Table":
        return cls(data, _follow(data, 0))

    def number(self, slot: int, code: str) -> int:
        """An integer field, whose type is given as a `struct` format character."""
        field = self._field(slot)
        return _read(self.data, field, code) if field else 0

    def table(self, slot: int) -> "Table | None":
        field = self._field(slot)
        return Table(self.data, _follow(self.data, field)) if field else None

    def tables(self, slot: int) -> list["Table"]:
        return [Table(self.data, _follow(self.data, item)) for item in self._items(slot, 4)]

    def blob(self, slot: int) -> bytes:
        items = self._items(slot, 1)
        return self.data[items.start : items.stop]

    def text(self, slot: int) -> str:
        return self.blob(slot).decode(errors="replace")

    def children(self) -> dict[int, int]:
        """Where each field leads, by slot, for a table that holds no plain numbers."""
        vtable = self.position - _read(self.data, self.position, "i")
        fields = {slot: self._field(slot) for slot in range(_read(self.data, vtable, "H") // 2 - 2)}
        children = {slot: _follow(self.data, field) for slot, field in fields.items() if field}
        if any(child >= len(self.data) for child in children.values()):
            raise DamagedFlatbuffer
        return children

    def _field(self, slot: int) -> int | None:
        vtable = self.position - _read(self.data, self.position, "i")
        entry = 4 + 2 * slot
        if entry >= _read(self.data, vtable, "H"):
            return None
        offset = _read(self.data, vtable + entry, "H")
        return self.position + offset if offset else None

    def _items(self, slot: int, item_size: int) -> range:
        field = self._field(slot)
        if not field:
            return range(0)
        vector = _follow(self.data, field)
        end = vector + 4 + item_size * _read(self.data, vector, "I")
        if end > len(self.data):
            raise DamagedFlatbuffer
        return range(vector + 4, end, item_size)


def _follow(data: bytes, position: int) -> int:
    return position + _read(data, position, "I")


def _read(data: bytes, position: int, code: str) -> int:
    if not 0 <= position <= len(data) - struct.calcsize(f"<{code}"):
        raise DamagedFlatbuffer
    return int(struct.unpack_from(f"<{code}", data, position)[0])
