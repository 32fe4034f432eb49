"""Writes TFLite graphs, one operator per call."""

from collections.abc import Sequence
from itertools import zip_longest
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from targets.tflite.edit.graph import ABSENT, Graph, Shape, options

ANY = -1
"""A size that follows from the inputs."""


class GraphBuilder:
    """Appends to a graph, by default a new one. Methods take and return tensor indices."""

    def __init__(self, graph: Graph | None = None) -> None:
        self.graph = graph or Graph.empty()

    def shape(self, tensor: int) -> Shape:
        return self.graph.signature(tensor)

    def tensor(self, shape: Sequence[int], dtype: DTypeLike = np.float32, name: str = "") -> int:
        tensor = self.graph.add_tensor([abs(size) for size in shape], dtype, name)
        self.graph.tensors[tensor].shapeSignature = list(shape) if ANY in shape else None
        return tensor

    def input(self, name: str, shape: Sequence[int], dtype: DTypeLike = np.float32) -> int:
        tensor = self.tensor(shape, dtype, name)
        self.graph.subgraph.inputs.append(tensor)
        return tensor

    def finish(self, *outputs: int, **named_outputs: int) -> Graph:
        for name, tensor in named_outputs.items():
            self.graph.tensors[tensor].name = name
        self.graph.subgraph.outputs = [*outputs, *named_outputs.values()]
        return self.graph

    def ints(self, values: ArrayLike) -> int:
        return self.graph.add_constant(values, np.int32)

    def floats(self, values: ArrayLike) -> int:
        return self.graph.add_constant(values, np.float32)

    def op(
        self,
        kind: str,
        inputs: Sequence[int],
        shape: Sequence[int] | None = None,
        settings: Any = None,
        dtype: DTypeLike = np.float32,
    ) -> int:
        """Any operator with one result. Without a shape, that has the first input's."""
        result = self.tensor(self.shape(inputs[0]) if shape is None else shape, dtype)
        self.graph.add_operator(kind, inputs, [result], settings)
        return result

    def elementwise(self, kind: str, *inputs: int) -> int:
        axes = zip_longest(*(self.shape(each)[::-1] for each in inputs), fillvalue=1)
        shape = [max(set(sizes) - {1}, default=1) for sizes in axes]
        return self.op(kind, inputs, shape[::-1])

    def reduce(self, kind: str, x: int, axis: int) -> int:
        """The axis stays, with a size of one."""
        shape = self._resized(x, axis, 1)
        return self.op(kind, [x, self.ints([axis])], shape, options("Reducer", keepDims=True))

    def softmax(self, x: int) -> int:
        return self.op("SOFTMAX", [x], settings=options("Softmax", beta=1.0))

    def matmul(self, x: int, y: int, *, transpose_y: bool = False) -> int:
        shape = self._resized(x, -1, self.shape(y)[-2 if transpose_y else -1])
        shape = [*self.shape(y)[: -len(shape)], *shape]  # `x` is broadcast over further axes.
        return self.op("BATCH_MATMUL", [x, y], shape, options("BatchMatMul", adjY=transpose_y))

    def fully_connected(self, x: int, matrix: int, bias: int = ABSENT) -> int:
        """`x @ matrix.T + bias`."""
        shape = self._resized(x, -1, self.shape(matrix)[0])
        settings = options("FullyConnected", keepNumDims=len(shape) != 2)
        return self.op("FULLY_CONNECTED", [x, matrix, bias], shape, settings)

    def gather(self, table: int, rows: int) -> int:
        shape = self.shape(rows) + self.shape(table)[1:]
        return self._move("GATHER", [table, rows], shape, options("Gather"))

    def reshape(self, x: int, *shape: int) -> int:
        if ANY in shape and ANY not in self.shape(x):
            shape = np.broadcast_to(0, self.shape(x)).reshape(shape).shape
        return self._move("RESHAPE", [x, self.ints(shape)], shape)

    def transpose(self, x: int, *order: int) -> int:
        shape = [self.shape(x)[axis] for axis in order]
        return self._move("TRANSPOSE", [x, self.ints(order)], shape)

    def slice(self, x: int, begin: Sequence[int], size: Sequence[int]) -> int:
        """A size of ANY takes the rest of that axis."""
        return self._move("SLICE", [x, self.ints(begin), self.ints(size)], size)

    def concatenate(self, parts: Sequence[int], axis: int) -> int:
        sizes = [self.shape(part)[axis] for part in parts]
        shape = self._resized(parts[0], axis, ANY if ANY in sizes else sum(sizes))
        return self._move("CONCATENATION", parts, shape, options("Concatenation", axis=axis))

    def split(self, x: int, count: int, axis: int) -> list[int]:
        size = self.shape(x)[axis]
        shape = self._resized(x, axis, ANY if size == ANY else size // count)
        parts = [self.tensor(shape, self.graph.dtype_name(x)) for _ in range(count)]
        settings = options("Split", numSplits=count)
        self.graph.add_operator("SPLIT", [self.ints(axis), x], parts, settings)
        return parts

    def _move(
        self, kind: str, inputs: Sequence[int], shape: Sequence[int], settings: Any = None
    ) -> int:
        """An operator that only moves its first input's values, and so keeps their type."""
        return self.op(kind, inputs, shape, settings, self.graph.dtype_name(inputs[0]))

    def _resized(self, x: int, axis: int, size: int) -> list[int]:
        shape = list(self.shape(x))
        shape[axis] = size
        return shape


def sample_graph() -> bytes:
    """Doubles an image of floats: so simple that any working delegate runs it."""
    build = GraphBuilder()
    image = build.input("x", (1, 8, 8, 4))
    return build.finish(y=build.op("ADD", [image, image], settings=options("Add"))).serialise()
