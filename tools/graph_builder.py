"""Writes small TFLite graphs with random weights, one operator per call."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from targets.tflite.edit.graph import Graph, options


class GraphBuilder:
    """Methods take and return tensor indices."""

    def __init__(self, seed: int = 0) -> None:
        self.graph = Graph.empty()
        self._random = np.random.default_rng(seed)

    def input(self, name: str, shape: Sequence[int], dtype: DTypeLike = np.int32) -> int:
        tensor = self.graph.add_tensor(shape, dtype, name)
        self.graph.subgraph.inputs.append(tensor)
        return tensor

    def finish(self, *outputs: int) -> Graph:
        self.graph.subgraph.outputs = list(outputs)
        return self.graph

    def ints(self, values: ArrayLike) -> int:
        return self.graph.add_constant(values, np.int32)

    def floats(self, values: ArrayLike) -> int:
        return self.graph.add_constant(values, np.float32)

    def weights(self, *shape: int, scale: float = 1.0) -> int:
        return self.floats(self._random.normal(0, scale, shape))

    def op(
        self,
        kind: str,
        inputs: Sequence[int],
        shape: Sequence[int],
        settings: Any = None,
        dtype: DTypeLike = np.float32,
    ) -> int:
        output = self.graph.add_tensor(shape, dtype)
        self.graph.add_operator(kind, inputs, [output], settings)
        return output

    def elementwise(self, kind: str, *inputs: int) -> int:
        return self.op(kind, inputs, np.broadcast_shapes(*map(self.graph.shape, inputs)))

    def lookup(self, table: int, ids: int) -> int:
        shape = self.graph.shape(ids) + self.graph.shape(table)[1:]
        return self.op("GATHER", [table, ids], shape, options("Gather"))

    def reshape(self, x: int, *shape: int) -> int:
        return self.op("RESHAPE", [x, self.ints(shape)], shape)

    def transpose(self, x: int, *order: int) -> int:
        shape = [self.graph.shape(x)[axis] for axis in order]
        return self.op("TRANSPOSE", [x, self.ints(order)], shape)

    def slice(self, x: int, begin: Sequence[int], size: Sequence[int]) -> int:
        return self.op("SLICE", [x, self.ints(begin), self.ints(size)], size)

    def reduce(self, kind: str, x: int, axis: int) -> int:
        shape = list(self.graph.shape(x))
        shape[axis] = 1
        return self.op(kind, [x, self.ints([axis])], shape, options("Reducer", keepDims=True))

    def softmax(self, x: int) -> int:
        return self.op("SOFTMAX", [x], self.graph.shape(x), options("Softmax", beta=1.0))

    def matmul(self, x: int, y: int, *, transpose_y: bool = False) -> int:
        shape = (*self.graph.shape(x)[:-1], self.graph.shape(y)[-2 if transpose_y else -1])
        return self.op("BATCH_MATMUL", [x, y], shape, options("BatchMatMul", adjY=transpose_y))

    def dense(self, x: int, units: int) -> int:
        *outer, width = self.graph.shape(x)
        inputs = [x, self.weights(units, width, scale=width**-0.5), self.weights(units, scale=0.1)]
        settings = options("FullyConnected", keepNumDims=True)
        return self.op("FULLY_CONNECTED", inputs, (*outer, units), settings)

    def layer_norm(self, x: int) -> int:
        centred = self.elementwise("SUB", x, self.reduce("MEAN", x, -1))
        variance = self.reduce("MEAN", self.elementwise("MUL", centred, centred), -1)
        scale = self.elementwise("RSQRT", self.elementwise("ADD", variance, self.floats(1e-6)))
        return self.elementwise("MUL", centred, scale)
