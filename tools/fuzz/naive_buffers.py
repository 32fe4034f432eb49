"""Writes small `.nb` files. Real ones are mostly weights, where most mutations would land."""

import struct
from collections.abc import Callable, Collection, Mapping
from typing import Any

import flatbuffers
import numpy as np
from numpy.typing import NDArray

from targets.paddle.program import DTYPES, Operator, Program, Variable

_DTYPE_NUMBERS: dict[object, int] = {dtype: number for number, dtype in DTYPES.items()}
_SCALAR_KINDS = {int: 0, float: 1, str: 2, bool: 6}
_LIST_KINDS = {int: 3, float: 4, str: 5}


def naive_buffer(program: Program, meta_version: int) -> bytes:
    if meta_version == 0:
        block, weights = sequential_parts(program)
    else:
        block, tables = _flat_block(program), [_flat_weight(*w) for w in program.weights.items()]
        weights = _flatbuffer({0: tables}) if meta_version == 1 else _weight_stream(tables)
    return struct.pack("<H16s", meta_version, b"v2.14") + _blob(block) + weights


def sequential_parts(program: Program) -> tuple[bytes, bytes]:
    """The program and the weights of meta version 0, which are also the two headerless files."""

    def variable(name: str) -> bytes:
        return _text(name) + bytes(65)  # The optimiser leaves its type blank.

    def weight(name: str) -> bytes:
        array = program.weights[name]
        kind = struct.pack("<i", _DTYPE_NUMBERS[array.dtype]) + _numbers("q", array.shape)
        return _text(name) + bytes(24) + kind + _blob(array.tobytes())

    body = _items(variable, program.variables) + _items(_sequential_operator, program.operators)
    return struct.pack("<Qii", 1, 0, -1) + body + bytes(4), _items(weight, program.weights)


def _kind(value: Any) -> int:
    if isinstance(value, list):
        return _LIST_KINDS.get(type(value[0]) if value else int, -1)
    return _SCALAR_KINDS.get(type(value), -1)


def _sequential_operator(operator: Operator) -> bytes:
    def slots(names: Mapping[str, list[str]]) -> bytes:
        return _items(lambda slot: _text(slot) + _items(_text, names[slot]), names)

    def attribute(name: str) -> bytes:
        kind = _kind(operator.attributes[name])
        given = {kind: operator.attributes[name]}.get
        return (
            _text(name)
            + struct.pack("<iif", kind, given(0, 0), given(1, 0))
            + _text(given(2, ""))
            + _numbers("i", given(3, []))
            + _numbers("f", given(4, []))
            + _items(_text, given(5, []))
            + struct.pack("<?36x", given(6, False))
        )

    ends = slots(operator.inputs) + slots(operator.outputs)
    return _text(operator.type) + ends + _items(attribute, operator.attributes) + b"\0"


def _blob(content: bytes) -> bytes:
    return struct.pack("<Q", len(content)) + content


def _text(text: str) -> bytes:
    return _blob(text.encode())


def _numbers(code: str, numbers: Collection[Any]) -> bytes:
    return struct.pack(f"<Q{len(numbers)}{code}", len(numbers), *numbers)


def _items(write: Callable[[Any], bytes], items: Collection[Any]) -> bytes:
    return struct.pack("<Q", len(items)) + b"".join(map(write, items))


def _flat_block(program: Program) -> bytes:
    def variable(name: str, declared: Variable) -> dict[int, Any]:
        tensor = {
            0: _DTYPE_NUMBERS.get(declared.dtype, 5),
            1: np.array(declared.shape or (), "<i8"),
        }
        return {0: name, 1: {2: {0: tensor}}}

    def attribute(name: str, value: Any) -> dict[int, Any]:
        if (kind := _kind(value)) in (3, 4):
            value = np.array(value, "<i4" if kind == 3 else "<f4")
        return {0: name, 1: kind} | ({kind + 2: value} if kind >= 0 else {})

    def operator(each: Operator) -> dict[int, Any]:
        inputs, outputs = (
            [{0: slot, 1: names} for slot, names in side.items()]
            for side in (each.inputs, each.outputs)
        )
        attributes = [attribute(*item) for item in each.attributes.items()]
        return {0: each.type, 1: inputs, 2: outputs, 3: attributes}

    variables = [variable(*item) for item in program.variables.items()]
    return _flatbuffer({0: [{2: variables, 3: list(map(operator, program.operators))}]})


def _flat_weight(name: str, array: NDArray[Any]) -> dict[int, Any]:
    shape, data = np.array(array.shape, "<i8"), np.frombuffer(array.tobytes(), np.uint8)
    return {1: name, 3: {2: shape, 3: _DTYPE_NUMBERS[array.dtype], 4: data}}


def _weight_stream(tables: Collection[dict[int, Any]]) -> bytes:
    records = (struct.pack("<II", len(data) + 4, 4) + data for data in map(_flatbuffer, tables))
    return struct.pack("<4H", 1, 0, 2, len(tables)) + b"".join(records)


def _flatbuffer(root: dict[int, Any]) -> bytes:
    """Tables are dicts by slot. Single numbers take four bytes."""
    builder = flatbuffers.Builder()

    def write(value: Any) -> Any:
        if isinstance(value, str):
            return builder.CreateString(value)
        if isinstance(value, np.ndarray):
            return builder.CreateNumpyVector(value)
        if isinstance(value, list):
            return builder.CreateVectorOfTables([write(item) for item in value])
        written = {slot: write(v) for slot, v in value.items() if not isinstance(v, int | float)}
        builder.StartObject(max(value) + 1)
        for slot, field in value.items():
            if slot in written:
                builder.PrependUOffsetTRelativeSlot(slot, written[slot], 0)
            elif isinstance(field, float):
                builder.PrependFloat32Slot(slot, field, 0)
            else:
                builder.PrependInt32Slot(slot, field, 0)
        return builder.EndObject()

    builder.Finish(write(root))
    return bytes(builder.Output())
