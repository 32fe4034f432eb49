"""A TFLite graph's operators and constants, read in place. Numbers are slots in its schema."""

import math
import struct
from dataclasses import dataclass
from typing import Any

import numpy as np
from flatbuffers import flexbuffers
from numpy.typing import NDArray

from targets.errors import InvalidModel
from targets.flatbuffer import DamagedFlatbuffer, FlatbufferTable

ABSENT = -1

_CUSTOM = 32
_BUILTINS = {2: "CONCATENATION", 9: "FULLY_CONNECTED", 22: "RESHAPE", 25: "SOFTMAX", 88: "UNPACK"}
_TYPES = {0: "float32", 2: "int32", 3: "uint8", 5: "string", 9: "int8"}
_MOST_OPTIONS = 64
# The FlexBuffers reader checks nothing, so damage shows as whatever its next step raises.
_OPTION_ERRORS = (struct.error, AssertionError, LookupError, OverflowError, TypeError, ValueError)

Option = bool | int | list[int] | None
"""None stands for a value of any other type."""


def unsupported(fault: str) -> InvalidModel:
    return InvalidModel(
        f"it is a language detector, but {fault}. Deliver one that is built like Chrome's or "
        "MediaPipe's, or copy it again."
    )


@dataclass(frozen=True)
class Operator:
    kind: str
    inputs: list[int]
    outputs: list[int]
    _table: FlatbufferTable

    def option(self, slot: int, code: str) -> int:
        """Of a built-in operator."""
        options = self._table.table(4)
        return options.number(slot, code) if options else 0

    def real_option(self, slot: int) -> float:
        options = self._table.table(4)
        return options.real(slot) if options else 0

    def custom_options(self, *known: str) -> dict[str, Option]:
        if self._table.number(10, "Q"):
            raise unsupported(f"the options of its {self.kind} lie outside the flatbuffer")
        if not (data := self._table.blob(5)):
            return {}
        try:
            entries = flexbuffers.GetRoot(data).AsMap
            keys = entries.Keys
            names = [keys[index].AsKey for index in range(min(len(entries), _MOST_OPTIONS))]
            if unknown := [name for name in names if name not in known]:
                raise unsupported(f"its {self.kind} has the unknown option {unknown[0][:80]!r}")
            return {name: _option(entries[index]) for index, name in enumerate(names)}
        except _OPTION_ERRORS:
            raise unsupported(f"the options of its {self.kind} are damaged") from None


def _option(value: Any) -> Option:
    """Never the reader's own `Value`, which follows vectors that hold themselves."""
    if value.IsBool:
        return bool(value.AsBool)
    if value.IsInt:
        return int(value.AsInt)
    if not (value.IsTypedVector or value.IsVector):
        return None
    vector = value.AsTypedVector if value.IsTypedVector else value.AsVector
    if len(vector) > _MOST_OPTIONS:
        return None
    items = [vector[index] for index in range(len(vector))]
    return [item.AsInt for item in items] if all(item.IsInt for item in items) else None


class Graph:
    """The main one. Tensors are named by index. Raises DamagedFlatbuffer and InvalidModel."""

    def __init__(self, data: memoryview) -> None:
        root = FlatbufferTable.root(data)
        main = root.tables(2)[0]
        self._data, self._tensors, self._buffers = data, main.tables(0), root.tables(4)
        self._codes = root.tables(1)
        self.inputs, self.outputs = _integers(main, 1), _integers(main, 2)
        self.operators = list(map(self._operator, main.tables(3)))

    def type_of(self, tensor: int) -> str:
        code = _item(self._tensors, tensor).number(1, "b")
        return _TYPES.get(code, f"of type {code}")

    def is_constant(self, tensor: int) -> bool:
        return bool(self._content(tensor))

    def shape(self, tensor: int) -> list[int]:
        return _integers(_item(self._tensors, tensor), 0)

    def array(self, tensor: int, role: str, types: str, rank: int | None) -> NDArray[Any]:
        """A view of a constant of one of `types`. A `rank` of None asks for a lone number."""
        found, shape, content = self.type_of(tensor), self.shape(tensor), self._content(tensor)
        if not content or _item(self._tensors, tensor).has(6):
            raise unsupported(f"{role} is sparse, or is not a constant")
        if found not in types.split(" or "):
            raise unsupported(f"{role} is {found}, not {types}")
        if (set(shape) - {1}) if rank is None else len(shape) != rank:
            wanted = "one number" if rank is None else f"of rank {rank}"
            raise unsupported(f"{role} has the shape {shape[:8]}, and should be {wanted}")
        size = math.prod(shape) * np.dtype(found).itemsize
        if min(shape, default=1) < 1 or size != len(content):
            raise unsupported(f"{role} is {found} {shape}, but has {len(content):,} bytes")
        return np.frombuffer(content, found).reshape(() if rank is None else shape)

    def quantisation(self, tensor: int) -> tuple[NDArray[np.float32], bool]:
        """Its scales, and whether they alone give its values, along the first axis."""
        if (table := _item(self._tensors, tensor).table(4)) is None:
            return np.empty(0, np.float32), False
        is_plain = not (any(table.blob(3, 8)) or table.number(4, "B") or table.number(6, "i"))
        return np.frombuffer(table.blob(2, 4), "<f4"), is_plain

    def strings(self, tensor: int) -> list[str]:
        content = self._content(tensor)
        count = int.from_bytes(content[:4], "little")
        if 4 * (count + 2) > len(content):
            raise DamagedFlatbuffer
        ends = np.frombuffer(content, "<u4", count + 1, 4).tolist()
        if ends != sorted(ends) or ends[-1] > len(content):
            raise DamagedFlatbuffer
        return [str(content[ends[i] : ends[i + 1]], errors="replace") for i in range(count)]

    def _content(self, tensor: int) -> memoryview:
        buffer = _item(self._buffers, _item(self._tensors, tensor).number(2, "I"))
        offset, size = buffer.number(1, "Q"), buffer.number(2, "Q")
        return buffer.view(0) or self._data[offset : offset + size]

    def _operator(self, table: FlatbufferTable) -> Operator:
        code = _item(self._codes, table.number(0, "I"))
        builtin = max(code.number(0, "b"), code.number(3, "i"))
        kind = code.text(1)[:80] if builtin == _CUSTOM else _builtin_name(builtin)
        return Operator(kind, _integers(table, 1), _integers(table, 2), table)


def _builtin_name(code: int) -> str:
    if code in _BUILTINS:
        return _BUILTINS[code]
    # Slow to import, and only a refusal needs it.
    from ai_edge_litert import schema_py_generated as schema

    names = {
        number: name for name, number in vars(schema.BuiltinOperator).items() if name.isupper()
    }
    return str(names.get(code, f"number {code}"))


def _item(tables: list[FlatbufferTable], index: int) -> FlatbufferTable:
    if not 0 <= index < len(tables):
        raise DamagedFlatbuffer
    return tables[index]


def _integers(table: FlatbufferTable, slot: int) -> list[int]:
    return list(table.view(slot, 4).cast("i"))
