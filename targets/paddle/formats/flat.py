"""The inside of an `.nb` file of meta version 1 or 2, which is made of flatbuffers."""

import struct
from typing import Any

from numpy.typing import NDArray

from targets.flatbuffer import FlatbufferTable
from targets.paddle.formats.cursor import Cursor, damaged, tensor
from targets.paddle.program import DTYPES, Operator, Variable

# An attribute's slot and `struct` format, by its type.
_SCALARS = {0: (2, "i"), 1: (3, "f"), 6: (8, "?"), 8: (10, "i"), 9: (11, "q"), 15: (14, "d")}
_LISTS = {3: (5, "i"), 4: (6, "f"), 7: (9, "?"), 10: (12, "i"), 11: (13, "q"), 12: (15, "d")}
_TEXT, _TEXTS = 2, 5


def read_block(data: bytes) -> tuple[list[Operator], dict[str, Variable]]:
    blocks = _root(data).tables(0)
    if not blocks:
        raise damaged()
    return list(map(_operator, blocks[0].tables(3))), dict(map(_variable, blocks[0].tables(2)))


def read_weight_table(cursor: Cursor) -> dict[str, NDArray[Any]]:
    """Meta version 1 has one flatbuffer for all the weights."""
    return dict(map(_weight, _root(cursor.take(cursor.remaining)).tables(0)))


def read_weight_stream(cursor: Cursor) -> dict[str, NDArray[Any]]:
    """Meta version 2 has one for each."""
    cursor.take(2)  # A version.
    cursor.take(cursor.number("H"))
    header = Cursor(cursor.take(cursor.number("H")))
    weights = []
    for _ in range(header.number("H")):
        size, offset = cursor.number("I"), cursor.number("I")
        cursor.take(offset - 4)
        weights.append(_weight(_root(cursor.take(size - offset))))
    return dict(weights)


def _root(data: bytes) -> FlatbufferTable:
    if len(data) % 4:  # Otherwise a cut through the final padding would pass.
        raise damaged()
    return FlatbufferTable.root(data)


def _operator(table: FlatbufferTable) -> Operator:
    inputs, outputs = ({s.text(0): s.texts(1) for s in table.tables(side)} for side in (1, 2))
    attributes = {attribute.text(0): _value(attribute) for attribute in table.tables(3)}
    return Operator(table.text(0), inputs, outputs, attributes)


def _variable(table: FlatbufferTable) -> tuple[str, Variable]:
    name = table.text(0)
    if (kind := table.table(1)) and (dense := kind.table(2)) and (declared := dense.table(0)):
        shape = tuple(_numbers(declared, 1, "q"))
        return name, Variable(DTYPES.get(declared.number(0, "i")), shape or None)
    return name, Variable()


def _weight(table: FlatbufferTable) -> tuple[str, NDArray[Any]]:
    name = table.text(1)
    if not (stored := table.table(3)):
        raise damaged(f"the weight {name!r}")
    return name, tensor(name, stored.number(3, "i"), _numbers(stored, 2, "q"), stored.blob(4))


def _value(attribute: FlatbufferTable) -> Any:
    kind = attribute.number(1, "i")
    if kind in _SCALARS:
        slot, code = _SCALARS[kind]
        bits = attribute.number(slot, {1: "B", 4: "I", 8: "Q"}[struct.calcsize(code)])
        return struct.unpack(f"<{code}", bits.to_bytes(struct.calcsize(code), "little"))[0]
    if kind in _LISTS:
        return _numbers(attribute, *_LISTS[kind])
    if kind == _TEXT:
        return attribute.text(4)
    return attribute.texts(7) if kind == _TEXTS else None


def _numbers(table: FlatbufferTable, slot: int, code: str) -> list[Any]:
    data = table.blob(slot, struct.calcsize(code))
    return [number for (number,) in struct.iter_unpack(f"<{code}", data)]
