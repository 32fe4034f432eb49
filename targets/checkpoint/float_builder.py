"""Writes an encoder as a float TFLite graph."""

import struct
from typing import BinaryIO

import numpy as np
from ai_edge_litert import schema_py_generated as schema
from numpy.typing import ArrayLike

from targets.checkpoint.weights import Floats
from targets.tflite.edit.builder import GraphBuilder
from targets.tflite.edit.graph import ABSENT, options

_ALIGNMENT = 64
_HEADER = struct.Struct("<I4s")


class FloatBuilder(GraphBuilder):
    def constant(self, values: ArrayLike) -> int:
        return self.floats(values)

    def add(self, x: int, y: int) -> int:
        return self.op("ADD", [x, y])

    def multiply(self, x: int, y: int) -> int:
        return self.op("MUL", [x, y])

    def slice_columns(self, x: int, start: int, stop: int) -> int:
        rows = self.shape(x)[:-1]
        return self.slice(x, [0] * len(rows) + [start], [*rows, stop - start])

    def dense(self, x: int, matrix: Floats, bias: Floats | None, *, exact: bool = True) -> int:
        weights = self.constant(matrix)
        return self.fully_connected(x, weights, ABSENT if bias is None else self.constant(bias))

    def layer_norm(self, x: int, gain: Floats, bias: Floats | None, epsilon: float) -> int:
        centred = self.op("SUB", [x, self.reduce("MEAN", x, 1)])
        variance = self.reduce("MEAN", self.multiply(centred, centred), 1)
        scale = self.op("RSQRT", [self.add(variance, self.floats([epsilon]))])
        scaled = self.multiply(self.multiply(centred, scale), self.constant(gain))
        return scaled if bias is None else self.add(scaled, self.constant(bias))

    def activate(self, x: int, name: str) -> int:
        match name:
            case "gelu" | "gelu_tanh":
                return self.op("GELU", [x], None, options("Gelu", approximate=name != "gelu"))
            case "softmax":
                return self.softmax(x)
            case "silu":
                return self.multiply(x, self.activate(x, "sigmoid"))
            case "identity":
                return x
        return self.op({"relu": "RELU", "tanh": "TANH", "sigmoid": "LOGISTIC"}[name], [x])


class StreamingBuilder(FloatBuilder):
    """Writes each weight to the file at once, so that only one is ever in memory.

    TFLite finds such buffers by their offset. The flatbuffer comes last, which is sound because
    its own offsets are relative, and the file's first word says where its root is.
    """

    def __init__(self, file: BinaryIO) -> None:
        super().__init__()
        self._file = file
        file.write(bytes(_HEADER.size))

    def constant(self, values: ArrayLike) -> int:
        array = np.ascontiguousarray(values, np.float32)
        buffer = schema.BufferT()
        buffer.offset, buffer.size = self._append(array.data), array.nbytes
        tensor = self.tensor(array.shape)
        self.graph.tensors[tensor].buffer = len(self.graph.model.buffers)
        self.graph.model.buffers.append(buffer)
        return tensor

    def write(self, output: int) -> None:
        flatbuffer = self.finish(output=output).serialise()
        root, identifier = _HEADER.unpack_from(flatbuffer)
        start = self._append(flatbuffer)
        self._file.seek(0)
        self._file.write(_HEADER.pack(start + root, identifier))

    def _append(self, data: bytes | memoryview) -> int:
        self._file.write(bytes(-self._file.tell() % _ALIGNMENT))
        start = self._file.tell()
        self._file.write(data)
        return start
