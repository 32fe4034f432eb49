"""The tensors of the Open Inference Protocol, as JSON or as binary, without numpy."""

import base64
import math
import struct
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from guide._errors import EmptyOrInvalidInput, UnsupportedTask

BYTES = "BYTES"

# Each datatype's name in numpy, and its code in struct.
_NUMBERS = {
    "BOOL": ("bool", "?"),
    "UINT8": ("uint8", "B"),
    "UINT16": ("uint16", "H"),
    "UINT32": ("uint32", "I"),
    "UINT64": ("uint64", "Q"),
    "INT8": ("int8", "b"),
    "INT16": ("int16", "h"),
    "INT32": ("int32", "i"),
    "INT64": ("int64", "q"),
    "FP16": ("float16", "e"),
    "FP32": ("float32", "f"),
    "FP64": ("float64", "d"),
}
_DATATYPES = {dtype: datatype for datatype, (dtype, _) in _NUMBERS.items()}
_LENGTH = struct.Struct("<I")
_MAX_PADDED_BYTES = 64 << 20
# JSON has no such numbers, so they are spelled as in protobuf's JSON. numpy reads those too.
_SPELLINGS = {"nan": "NaN", "inf": "Infinity", "-inf": "-Infinity"}


def datatype_of(dtype: str) -> str:
    if dtype.startswith("complex"):
        raise UnsupportedTask("This protocol has no complex numbers. Call Run on the socket.")
    return _DATATYPES.get(dtype, BYTES)


@dataclass(frozen=True)
class InferenceTensor:
    name: str
    datatype: str
    shape: list[int]
    binary: bytes

    @classmethod
    def of_values(
        cls, name: str, datatype: str, shape: list[int], data: Sequence[Any]
    ) -> "InferenceTensor":
        """`data` is flat or nested."""
        values = list(_flattened(data))
        try:
            if datatype == BYTES:
                items = [value if isinstance(value, bytes) else value.encode() for value in values]
                binary = b"".join(_LENGTH.pack(len(item)) + item for item in items)
            else:
                binary = _packed(values, _NUMBERS[datatype][1])
        except (KeyError, AttributeError, OverflowError, struct.error):
            raise _invalid(name, f"holds values that are not {datatype[:20]}") from None
        return cls(name, datatype, shape, binary)

    @classmethod
    def of_raw_body(
        cls, body: bytes, name: str, datatype: str, shape: list[int]
    ) -> "InferenceTensor":
        """The body is one string, or numbers whose count settles the shape's free dimension."""
        if datatype == BYTES:
            return cls.of_values(name, BYTES, [1] * len(shape), [body])
        if shape.count(-1) > 1:
            raise _invalid(name, "has several free dimensions, so its shape must come as JSON")
        step = abs(math.prod(shape)) * struct.calcsize(f"<{_NUMBERS[datatype][1]}")
        free = len(body) // max(step, 1)
        return cls(name, datatype, [free if size == -1 else size for size in shape], body)

    @classmethod
    def from_socket(cls, tensor: dict[str, Any]) -> "InferenceTensor":
        name, shape, data = tensor["name"], tensor["shape"], base64.b64decode(tensor["data"])
        if (datatype := datatype_of(tensor["dtype"])) != BYTES:
            return cls(name, datatype, shape, data)
        width = int(tensor["dtype"][1:])
        items = [data[at : at + width].rstrip(b"\0") for at in range(0, len(data), width)]
        return cls.of_values(name, BYTES, shape, items)

    def for_socket(self) -> dict[str, Any]:
        if self.datatype == BYTES:
            items = self._items()
            width = max([1, *map(len, items)])
            if width * len(items) > _MAX_PADDED_BYTES:
                raise _invalid(self.name, "has too many long strings")
            dtype, data = f"S{width}", b"".join(item.ljust(width, b"\0") for item in items)
        elif self.datatype in _NUMBERS:
            dtype, data = _NUMBERS[self.datatype][0], self.binary
        else:
            raise _invalid(self.name, f"has the unknown datatype {self.datatype[:20]}")
        encoded = base64.b64encode(data).decode()
        return {"name": self.name, "dtype": dtype, "shape": self.shape, "data": encoded}

    def values(self) -> list[Any]:
        """Flat. Bytes that are not UTF-8 become lone surrogates, for the service to refuse."""
        if self.datatype == BYTES:
            return [item.decode(errors="surrogateescape") for item in self._items()]
        return [
            value for (value,) in struct.iter_unpack(f"<{_NUMBERS[self.datatype][1]}", self.binary)
        ]

    def json_values(self) -> list[Any]:
        values = self.values()
        if not self.datatype.startswith("FP") or math.isfinite(sum(values)):
            return values
        return [value if math.isfinite(value) else _SPELLINGS[str(value)] for value in values]

    def _items(self) -> list[bytes]:
        items: list[bytes] = []
        at = 0
        while at + _LENGTH.size <= len(self.binary) and len(items) < math.prod(self.shape):
            start = at + _LENGTH.size
            at = start + _LENGTH.unpack_from(self.binary, at)[0]
            items.append(self.binary[start:at])
        if at != len(self.binary) or len(items) != math.prod(self.shape):
            raise _invalid(
                self.name, f"does not hold the strings that its shape {self.shape} needs"
            )
        return items


def _packed(values: list[Any], code: str) -> bytes:
    if code == "?" and not all(value in (0, 1) for value in values):
        raise struct.error  # It would take "false" for true.
    try:
        return struct.pack(f"<{len(values)}{code}", *values)
    except struct.error:
        numbers = (float(value) if value in _SPELLINGS.values() else value for value in values)
        return struct.pack(f"<{len(values)}{code}", *numbers)


def _flattened(data: Sequence[Any]) -> Iterator[Any]:
    for value in data:
        if isinstance(value, list):
            yield from _flattened(value)
        else:
            yield value


def _invalid(name: str, fault: str) -> EmptyOrInvalidInput:
    return EmptyOrInvalidInput(f"The input {name[:100]} {fault}. Check the model's metadata.")
