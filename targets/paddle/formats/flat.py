"""The inside of an `.nb` file of meta version 1 or 2, which is made of flatbuffers."""

import struct
from typing import Any

from numpy.typing import NDArray

from targets.paddle.formats.cursor import Cursor, damaged, tensor
from targets.paddle.program import DTYPES, Operator, Variable
from targets.tflite.flatbuffer import Table

# An attribute's slot and `struct` format, by its type.
_SCALARS = {0: (2, "i"), 1: (3, "f"), 6: (8, "?"), 8: (10, "i"), 9: (11, "q"), 15: (14, "d")}
_LISTS = {3: (5, "i"), 4: (6, "f"), 7: (9, "?"), 10: (12, "i"), 11: (13, "q"), 12: (15, "d")}
_TEXT, _TEXTS = 2, 5
# Tables may share what they point to, so a small file could describe a vast program.
_MOST_EXPANSION = 8


def read_block(data: bytes) -> tuple[list[Operator], dict[str, Variable]]:
    reader = _Reader(data)
    blocks = reader.tables(reader.root, 0)
    if not blocks:
        raise damaged()
    operators = [reader.operator(table) for table in reader.tables(blocks[0], 3)]
    return operators, dict(map(reader.variable, reader.tables(blocks[0], 2)))


def read_weight_table(cursor: Cursor) -> dict[str, NDArray[Any]]:
    """Meta version 1 has one flatbuffer for all the weights."""
    reader = _Reader(cursor.take(cursor.remaining))
    return dict(map(reader.weight, reader.tables(reader.root, 0)))


def read_weight_stream(cursor: Cursor) -> dict[str, NDArray[Any]]:
    """Meta version 2 has one for each."""
    cursor.take(2)  # A version.
    cursor.take(cursor.number("H"))
    header = Cursor(cursor.take(cursor.number("H")))
    weights = []
    for _ in range(header.number("H")):
        size, offset = cursor.number("I"), cursor.number("I")
        cursor.take(offset - 4)
        reader = _Reader(cursor.take(size - offset))
        weights.append(reader.weight(reader.root))
    return dict(weights)


class _Reader:
    """Reads one flatbuffer, and gives up once it has yielded far more than its own size."""

    def __init__(self, data: bytes) -> None:
        if len(data) % 4:  # Otherwise a cut through the final padding would pass.
            raise damaged()
        self.root = Table.root(data)
        self._allowance = _MOST_EXPANSION * len(data)

    def tables(self, table: Table, slot: int) -> list[Table]:
        tables = table.tables(slot)
        self._spend(4 * len(tables))
        return tables

    def operator(self, table: Table) -> Operator:
        inputs, outputs = (
            {self._text(slot, 0): self._texts(slot, 1) for slot in self.tables(table, side)}
            for side in (1, 2)
        )
        attributes = {self._text(item, 0): self._value(item) for item in self.tables(table, 3)}
        return Operator(self._text(table, 0), inputs, outputs, attributes)

    def variable(self, table: Table) -> tuple[str, Variable]:
        name = self._text(table, 0)
        if (kind := table.table(1)) and (dense := kind.table(2)) and (declared := dense.table(0)):
            shape = tuple(self._numbers(declared, 1, "q"))
            return name, Variable(DTYPES.get(declared.number(0, "i")), shape or None)
        return name, Variable()

    def weight(self, table: Table) -> tuple[str, NDArray[Any]]:
        name = self._text(table, 1)
        if not (stored := table.table(3)):
            raise damaged(f"the weight {name!r}")
        shape, data = self._numbers(stored, 2, "q"), self._vector(stored, 4)
        return name, tensor(name, stored.number(3, "i"), shape, data)

    def _value(self, attribute: Table) -> Any:
        kind = attribute.number(1, "i")
        if kind in _SCALARS:
            slot, code = _SCALARS[kind]
            bits = attribute.number(slot, {1: "B", 4: "I", 8: "Q"}[struct.calcsize(code)])
            return struct.unpack(f"<{code}", bits.to_bytes(struct.calcsize(code), "little"))[0]
        if kind in _LISTS:
            return self._numbers(attribute, *_LISTS[kind])
        if kind == _TEXT:
            return self._text(attribute, 4)
        return self._texts(attribute, 7) if kind == _TEXTS else None

    def _numbers(self, table: Table, slot: int, code: str) -> list[Any]:
        data = self._vector(table, slot, struct.calcsize(code))
        return [number for (number,) in struct.iter_unpack(f"<{code}", data)]

    def _text(self, table: Table, slot: int) -> str:
        return self._vector(table, slot).decode(errors="replace")

    def _texts(self, table: Table, slot: int) -> list[str]:
        return [
            self._content(item, 1).decode(errors="replace") for item in self.tables(table, slot)
        ]

    def _vector(self, table: Table, slot: int, item_size: int = 1) -> bytes:
        vector = table.table(slot)
        return self._content(vector, item_size) if vector else b""

    def _content(self, vector: Table, item_size: int) -> bytes:
        """Vectors and strings are pointed to just as tables are, and begin with a count."""
        start = vector.position + 4
        end = start + item_size * int.from_bytes(vector.data[vector.position : start], "little")
        if end > len(vector.data):
            raise damaged()
        self._spend(end - start)
        return vector.data[start:end]

    def _spend(self, size: int) -> None:
        self._allowance -= size
        if self._allowance < 0:
            raise damaged()
