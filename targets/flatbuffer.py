"""Reads single fields of a flatbuffer by slot, checking bounds.

The `flatbuffers` package checks nothing, and needs a generated module for each schema. LiteRT ships
none for metadata, and the one for models is too slow to import for a few fields.
"""

import struct
from dataclasses import dataclass

# Tables may share what they point to, so a small file could describe a vast model.
_MOST_EXPANSION = 8
_NUMBERS = {code: struct.Struct(f"<{code}") for code in "bBhHiIqQ"}


class DamagedFlatbuffer(Exception):
    """An offset points outside the data, or the same data is pointed to over and over."""


@dataclass
class _Allowance:
    """How many more bytes of vectors may be read from one root."""

    left: int


@dataclass(frozen=True, slots=True)
class FlatbufferTable:
    """Absent fields read as zero, empty or None."""

    data: bytes | memoryview
    position: int
    _allowance: _Allowance

    @classmethod
    def root(cls, data: bytes | memoryview) -> "FlatbufferTable":
        return cls(data, _follow(data, 0), _Allowance(_MOST_EXPANSION * len(data)))

    def number(self, slot: int, code: str) -> int:
        """An integer field, whose type is given as a `struct` format character."""
        field = self._field(slot)
        return _read(self.data, field, code) if field else 0

    def has(self, slot: int) -> bool:
        return self._field(slot) is not None

    def real(self, slot: int) -> float:
        """A float32 field."""
        return float(struct.unpack("<f", struct.pack("<I", self.number(slot, "I")))[0])

    def table(self, slot: int) -> "FlatbufferTable | None":
        field = self._field(slot)
        return self._table_at(field) if field else None

    def tables(self, slot: int) -> list["FlatbufferTable"]:
        return [self._table_at(item) for item in self._items(self._field(slot), 4)]

    def blob(self, slot: int, item_size: int = 1) -> bytes:
        """The bytes of a vector of numbers."""
        return self._bytes_at(self._field(slot), item_size)

    def view(self, slot: int, item_size: int = 1) -> memoryview:
        """As `blob`, without a copy."""
        items = self._items(self._field(slot), item_size)
        return memoryview(self.data)[items.start : items.stop]

    def text(self, slot: int) -> str:
        return self.blob(slot).decode(errors="replace")

    def texts(self, slot: int) -> list[str]:
        items = self._items(self._field(slot), 4)
        return [self._bytes_at(item, 1).decode(errors="replace") for item in items]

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

    def _table_at(self, pointer: int) -> "FlatbufferTable":
        return FlatbufferTable(self.data, _follow(self.data, pointer), self._allowance)

    def _bytes_at(self, pointer: int | None, item_size: int) -> bytes:
        items = self._items(pointer, item_size)
        return bytes(self.data[items.start : items.stop])

    def _items(self, pointer: int | None, item_size: int) -> range:
        if not pointer:
            return range(0)
        vector = _follow(self.data, pointer)
        end = vector + 4 + item_size * _read(self.data, vector, "I")
        self._allowance.left -= end - vector
        if end > len(self.data) or self._allowance.left < 0:
            raise DamagedFlatbuffer
        return range(vector + 4, end, item_size)


def _follow(data: bytes | memoryview, position: int) -> int:
    return position + _read(data, position, "I")


def _read(data: bytes | memoryview, position: int, code: str) -> int:
    if not 0 <= position <= len(data) - (number := _NUMBERS[code]).size:
        raise DamagedFlatbuffer
    return int(number.unpack_from(data, position)[0])
