"""Writes float TFLite graphs whose sizes may vary, one operator per call."""

import struct
from collections.abc import Sequence
from typing import Any, BinaryIO

import numpy as np
from ai_edge_litert import schema_py_generated as schema
from numpy.typing import ArrayLike, DTypeLike, NDArray

from targets.checkpoint.emitter import ANY
from targets.checkpoint.weights import Floats
from targets.tflite.edit.graph import Graph, Shape, options

_ALIGNMENT = 64
_HEADER = struct.Struct("<I4s")


class TfliteBuilder:
    """Methods take and return tensor indices."""

    def __init__(self) -> None:
        self.graph = Graph.empty()
        self._shapes: dict[int, Shape] = {}

    def shape(self, tensor: int) -> Shape:
        return self._shapes.get(tensor) or self.graph.shape(tensor)

    def input(self, name: str, shape: Shape, dtype: DTypeLike = np.float32) -> int:
        tensor = self._tensor(shape, dtype, name)
        self.graph.subgraph.inputs.append(tensor)
        return tensor

    def output(self, name: str, tensor: int) -> None:
        self.graph.tensors[tensor].name = name
        self.graph.subgraph.outputs.append(tensor)

    def weights(self, values: NDArray[Any]) -> int:
        return self.graph.add_constant(values)

    def floats(self, values: ArrayLike) -> int:
        return self.graph.add_constant(values, np.float32)

    def ints(self, values: ArrayLike) -> int:
        return self.graph.add_constant(values, np.int32)

    def op(
        self,
        kind: str,
        inputs: Sequence[int],
        shape: Shape | None = None,
        settings: Any = None,
        dtype: DTypeLike = np.float32,
    ) -> int:
        """Without a shape, the result has the first input's."""
        output = self._tensor(shape or self.shape(inputs[0]), dtype)
        self.graph.add_operator(kind, inputs, [output], settings)
        return output

    def add(self, x: int, y: int) -> int:
        return self.op("ADD", [x, y])

    def reshape(self, x: int, *shape: int) -> int:
        if ANY not in self.shape(x):
            shape = np.broadcast_to(0, self.shape(x)).reshape(shape).shape
        return self.op("RESHAPE", [x, self.ints(shape)], shape)

    def transpose(self, x: int, *order: int) -> int:
        shape = tuple(self.shape(x)[axis] for axis in order)
        return self.op("TRANSPOSE", [x, self.ints(order)], shape)

    def matmul(self, x: int, y: int, *, transpose_y: bool = False) -> int:
        shape = (*self.shape(x)[:-1], self.shape(y)[-2 if transpose_y else -1])
        return self.op("BATCH_MATMUL", [x, y], shape, options("BatchMatMul", adjY=transpose_y))

    def dense(self, x: int, matrix: Floats, bias: Floats, *, exact: bool = True) -> int:
        inputs = [x, self.weights(matrix), self.weights(bias)]
        shape = (self.shape(x)[0], len(bias))
        return self.op("FULLY_CONNECTED", inputs, shape, options("FullyConnected"))

    def layer_norm(self, x: int, gain: Floats, bias: Floats, epsilon: float) -> int:
        centred = self.op("SUB", [x, self._row_means(x)])
        variance = self._row_means(self.op("MUL", [centred, centred]))
        scale = self.op("RSQRT", [self.op("ADD", [variance, self.floats([epsilon])])])
        scaled = self.op("MUL", [self.op("MUL", [centred, scale]), self.weights(gain)])
        return self.op("ADD", [scaled, self.weights(bias)])

    def activate(self, x: int, name: str) -> int:
        match name:
            case "gelu" | "gelu_tanh":
                return self.op("GELU", [x], None, options("Gelu", approximate=name != "gelu"))
            case "softmax":
                return self.op("SOFTMAX", [x], None, options("Softmax", beta=1.0))
            case "silu":
                return self.op("MUL", [x, self.activate(x, "sigmoid")])
            case "identity":
                return x
        return self.op({"relu": "RELU", "tanh": "TANH", "sigmoid": "LOGISTIC"}[name], [x])

    def _row_means(self, x: int) -> int:
        shape = (self.shape(x)[0], 1)
        return self.op("MEAN", [x, self.ints([1])], shape, options("Reducer", keepDims=True))

    def _tensor(self, shape: Shape, dtype: DTypeLike, name: str = "") -> int:
        tensor = self.graph.add_tensor([abs(size) for size in shape], dtype, name)
        self.graph.tensors[tensor].shapeSignature = list(shape) if ANY in shape else None
        self._shapes[tensor] = shape
        return tensor


class StreamingBuilder(TfliteBuilder):
    """Writes each weight to the file at once, so that only one is ever in memory.

    TFLite finds such buffers by their offset. The flatbuffer comes last, which is sound because
    its own offsets are relative, and the file's first word says where its root is.
    """

    def __init__(self, file: BinaryIO) -> None:
        super().__init__()
        self._file = file
        file.write(bytes(_HEADER.size))

    def weights(self, values: NDArray[Any]) -> int:
        buffer = schema.BufferT()
        buffer.offset, buffer.size = self._append(np.ascontiguousarray(values).data), values.nbytes
        tensor = self.graph.add_tensor(values.shape, values.dtype)
        self.graph.tensors[tensor].buffer = len(self.graph.model.buffers)
        self.graph.model.buffers.append(buffer)
        return tensor

    def finish(self, output: int) -> None:
        self.output("output", output)
        flatbuffer = self.graph.serialise()
        root, identifier = _HEADER.unpack_from(flatbuffer)
        start = self._append(flatbuffer)
        self._file.seek(0)
        self._file.write(_HEADER.pack(start + root, identifier))

    def _append(self, data: bytes | memoryview) -> int:
        self._file.write(bytes(-self._file.tell() % _ALIGNMENT))
        start = self._file.tell()
        self._file.write(data)
        return start
