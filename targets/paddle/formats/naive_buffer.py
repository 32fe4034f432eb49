"""Paddle-Lite's `.nb` files: a header, the program, and then its weights.

Meta versions 1 and 2 are made of flatbuffers. In version 0 every field is written, in order.
"""

import struct
from pathlib import Path
from typing import Any

from numpy.typing import NDArray

from targets.errors import IncompleteModel, InvalidModel
from targets.flatbuffer import DamagedFlatbuffer, FlatbufferTable
from targets.paddle.formats.cursor import Cursor, damaged, tensor
from targets.paddle.program import DTYPES, Operator, Program, Variable

_OPTIMISER_VERSION_BYTES = 16

# A flatbuffer attribute's slot and `struct` format, by its type.
_SCALARS = {0: (2, "i"), 1: (3, "f"), 6: (8, "?"), 8: (10, "i"), 9: (11, "q"), 15: (14, "d")}
_LISTS = {3: (5, "i"), 4: (6, "f"), 7: (9, "?"), 10: (12, "i"), 11: (13, "q"), 12: (15, "d")}
_TEXT, _TEXTS = 2, 5

# Meta version 0's numbers for uint8 and int8, and everyone else's.
_RENUMBERED_DTYPES = {8: 20, 9: 21}


def read(path: Path) -> Program:
    cursor = Cursor(path.read_bytes())
    meta_version = cursor.number("H")
    if meta_version > 2:
        raise InvalidModel(
            f"it has meta version {meta_version}, and only 0, 1 and 2 are known. "
            "Deliver the model that it was optimised from."
        )
    read_block = _flat_block if meta_version else _sequential_block
    read_weights = (_sequential_weights, _weight_table, _weight_stream)[meta_version]
    cursor.take(_OPTIMISER_VERSION_BYTES)
    try:
        operators, variables = read_block(cursor.blob())
        weights = read_weights(cursor)
    except DamagedFlatbuffer:
        raise damaged() from None
    if cursor.remaining:
        raise damaged()
    return Program(f"naive buffer, meta version {meta_version}", operators, variables, weights)


def read_headerless(path: Path, weights_file: Path) -> Program:
    if not weights_file.is_file():
        raise IncompleteModel(f"waiting for {weights_file.name}. Copy the whole folder.")
    operators, variables = _sequential_block(path.read_bytes())
    weights = _sequential_weights(Cursor(weights_file.read_bytes(), weights_file.name))
    return Program("naive buffer, in two files", operators, variables, weights)


def _flat_block(data: bytes) -> tuple[list[Operator], dict[str, Variable]]:
    blocks = _root(data).tables(0)
    if not blocks:
        raise damaged()
    variables, operators = blocks[0].tables(2), blocks[0].tables(3)
    return list(map(_flat_operator, operators)), dict(map(_flat_variable, variables))


def _weight_table(cursor: Cursor) -> dict[str, NDArray[Any]]:
    """Meta version 1 has one flatbuffer for all the weights."""
    return dict(map(_flat_weight, _root(cursor.take(cursor.remaining)).tables(0)))


def _weight_stream(cursor: Cursor) -> dict[str, NDArray[Any]]:
    """Meta version 2 has one for each."""
    cursor.take(2)  # A version.
    cursor.take(cursor.number("H"))
    header = Cursor(cursor.take(cursor.number("H")))
    weights = []
    for _ in range(header.number("H")):
        size, offset = cursor.number("I"), cursor.number("I")
        cursor.take(offset - 4)
        weights.append(_flat_weight(_root(cursor.take(size - offset))))
    return dict(weights)


def _root(data: bytes) -> FlatbufferTable:
    if len(data) % 4:  # Otherwise a cut through the final padding would pass.
        raise damaged()
    return FlatbufferTable.root(data)


def _flat_operator(table: FlatbufferTable) -> Operator:
    inputs, outputs = ({s.text(0): s.texts(1) for s in table.tables(side)} for side in (1, 2))
    attributes = {attribute.text(0): _flat_value(attribute) for attribute in table.tables(3)}
    return Operator(table.text(0), inputs, outputs, attributes)


def _flat_variable(table: FlatbufferTable) -> tuple[str, Variable]:
    name = table.text(0)
    if (kind := table.table(1)) and (dense := kind.table(2)) and (declared := dense.table(0)):
        shape = tuple(_numbers(declared, 1, "q"))
        return name, Variable(DTYPES.get(declared.number(0, "i")), shape or None)
    return name, Variable()


def _flat_weight(table: FlatbufferTable) -> tuple[str, NDArray[Any]]:
    name = table.text(1)
    if not (stored := table.table(3)):
        raise damaged(f"the weight {name!r}")
    return name, tensor(name, stored.number(3, "i"), _numbers(stored, 2, "q"), stored.blob(4))


def _flat_value(attribute: FlatbufferTable) -> Any:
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


def _sequential_block(data: bytes) -> tuple[list[Operator], dict[str, Variable]]:
    blocks = Cursor(data).items(_block)
    if not blocks:
        raise damaged()
    return blocks[0], {}


def _sequential_weights(cursor: Cursor) -> dict[str, NDArray[Any]]:
    return dict(cursor.items(_weight))


def _block(cursor: Cursor) -> list[Operator]:
    cursor.take(8)  # Its index and its parent's.
    cursor.items(_skip_variable)
    operators = cursor.items(_operator)
    cursor.take(4)  # The forward block's index.
    return operators


def _skip_variable(cursor: Cursor) -> None:
    """It has room for a type and a shape, but the optimiser did not fill them in."""
    cursor.blob()
    cursor.take(4)
    _tensor_type(cursor)
    _skip_tensor_info(cursor)
    _skip_tensor_info(cursor)
    cursor.items(_skip_tensor_info)
    cursor.numbers("i")
    cursor.take(1)


def _skip_tensor_info(cursor: Cursor) -> None:
    _tensor_type(cursor)
    cursor.take(4)


def _tensor_type(cursor: Cursor) -> tuple[int, list[int]]:
    dtype = cursor.number("i")
    return _RENUMBERED_DTYPES.get(dtype, dtype), cursor.numbers("q")


def _operator(cursor: Cursor) -> Operator:
    kind = cursor.text()
    inputs, outputs = dict(cursor.items(_slot)), dict(cursor.items(_slot))
    attributes = dict(cursor.items(_attribute))
    cursor.take(1)  # Whether it is a training target.
    return Operator(kind, inputs, outputs, attributes)


def _slot(cursor: Cursor) -> tuple[str, list[str]]:
    return cursor.text(), cursor.items(Cursor.text)


def _attribute(cursor: Cursor) -> tuple[str, Any]:
    name, kind = cursor.text(), cursor.number("i")
    by_kind = (
        *(cursor.number("i"), cursor.number("f"), cursor.text()),
        *(cursor.numbers("i"), cursor.numbers("f"), cursor.items(Cursor.text)),
        *(cursor.number("?"), cursor.numbers("?")),
        *(cursor.number("i"), cursor.number("q"), cursor.numbers("i"), cursor.numbers("q")),
    )
    return name, by_kind[kind] if 0 <= kind < len(by_kind) else None


def _weight(cursor: Cursor) -> tuple[str, NDArray[Any]]:
    name = cursor.text()
    cursor.take(12)  # A version, and the depth of the sequence offsets that follow.
    cursor.items(lambda level: level.numbers("Q"))
    cursor.take(4)  # Another version.
    dtype, shape = _tensor_type(cursor)
    return name, tensor(name, dtype, shape, cursor.blob())
