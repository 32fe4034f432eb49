"""Builds an ONNX graph, and keeps track of each value's type and rank."""

import itertools
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray

from targets.paddle.lowering import messages
from targets.paddle.protos import graph_pb2

FLOAT, INT64 = np.dtype(np.float32), np.dtype(np.int64)


@dataclass(frozen=True, slots=True, eq=False)
class Value:
    """Sizes are not tracked, so that one graph serves inputs of any size."""

    name: str
    dtype: np.dtype[Any]
    rank: int
    constant: NDArray[Any] | None = None


Operand = Value | NDArray[Any] | float | list[int] | None
"""A bare number takes the type of the operator's first value, and a list is of int64."""


class Graph:
    def __init__(self) -> None:
        self.label = "value"
        """Begins the names of new nodes, so that a failure at run time can be traced back."""
        self._numbers = itertools.count()
        self._nodes: list[graph_pb2.Node] = []
        self._inputs: list[graph_pb2.Declaration] = []
        self._constants: dict[str, NDArray[Any]] = {}

    def input(self, name: str, dtype: DTypeLike, shape: Sequence[int]) -> Value:
        value = Value(name, np.dtype(dtype), len(shape))
        sizes = [size if size >= 0 else f"{name}_{axis}" for axis, size in enumerate(shape)]
        self._inputs.append(messages.declaration(name, dtype, sizes))
        return value

    def constant(self, content: ArrayLike, dtype: DTypeLike | None = None) -> Value:
        """It enters the graph only if something uses it."""
        array = np.asarray(content, dtype)
        return Value(self._new_name(), array.dtype, array.ndim, array)

    def emit(
        self,
        operator: str,
        /,
        *operands: Operand,
        rank: int | None = None,
        dtype: DTypeLike | None = None,
        **attributes: Any,
    ) -> Value:
        """One ONNX operator. Unless told otherwise, the result is like its first value."""
        first = next(operand for operand in operands if isinstance(operand, Value))
        dtype = first.dtype if dtype is None else np.dtype(dtype)
        result = self.new_value(dtype, first.rank if rank is None else rank)
        self.emit_into([result], operator, *operands, **attributes)
        return result

    def emit_into(
        self, results: Sequence[Value], operator: str, /, *operands: Operand, **attributes: Any
    ) -> None:
        first = next(operand for operand in operands if isinstance(operand, Value))
        inputs = [self._name_of(operand, first.dtype) for operand in operands]
        while not inputs[-1]:  # The runtime would not fuse a convolution whose bias is "".
            inputs.pop()
        outputs = [result.name for result in results]
        self._nodes.append(messages.node(operator, inputs, outputs, attributes))

    def new_value(self, dtype: DTypeLike, rank: int) -> Value:
        return Value(self._new_name(), np.dtype(dtype), rank)

    def body(self, like: Sequence[Value], build: Callable[..., Sequence[Value]]) -> graph_pb2.Graph:
        """The inside of a loop. `build` gets a parameter like each value, and returns results.

        Besides its parameters, it may use only constants.
        """
        parameters = [self.new_value(value.dtype, value.rank) for value in like]
        outer, self._nodes = self._nodes, []
        try:
            results = [self.emit("Identity", result) for result in build(*parameters)]
            return graph_pb2.Graph(
                name=self._new_name(),
                nodes=self._nodes,
                inputs=_declare(parameters),
                outputs=_declare(results),
            )
        finally:
            self._nodes = outer

    def serialise(self, outputs: Sequence[Value]) -> bytes:
        results = _declare([self.emit("Identity", output) for output in outputs])
        weights = [messages.tensor(name, array) for name, array in self._constants.items()]
        nodes = _needed(self._nodes, {result.name for result in results})
        graph = graph_pb2.Graph(
            name="paddle", nodes=nodes, weights=weights, inputs=self._inputs, outputs=results
        )
        return messages.model(graph).SerializeToString()

    def cast(self, value: Value, dtype: DTypeLike) -> Value:
        if value.dtype == dtype:
            return value
        return self.emit("Cast", value, to=messages.element_type(dtype), dtype=dtype)

    def reshape(self, value: Value, shape: Sequence[int]) -> Value:
        """As in Paddle, 0 keeps a size and -1 takes what is left."""
        return self.emit("Reshape", value, list(shape), rank=len(shape))

    def squeeze(self, value: Value, axes: Sequence[int]) -> Value:
        rank = value.rank - len(axes)
        return self.emit("Squeeze", value, list(axes), rank=rank) if axes else value

    def unsqueeze(self, value: Value, axes: Sequence[int]) -> Value:
        rank = value.rank + len(axes)
        return self.emit("Unsqueeze", value, list(axes), rank=rank) if axes else value

    def sizes(self, value: Value, start: int = 0, end: int | None = None) -> Value:
        """Part of a value's shape."""
        return self.emit("Shape", value, start=start, end=end, rank=1, dtype=INT64)

    def join(self, *parts: Value | int) -> Value:
        """A vector of int64, such as a shape, from numbers, scalars and vectors."""
        vectors = [
            self.unsqueeze(self.cast(part, INT64), [] if part.rank else [0])
            if isinstance(part, Value)
            else self.constant([part], INT64)
            for part in parts
        ]
        return self.emit("Concat", *vectors, axis=0)

    def unless_negative(self, margins: Value, value: Value) -> Value:
        """The same value, or a failed run if any of the margins is negative."""
        least = self.emit("ReduceMin", margins, keepdims=False, rank=0)
        is_negative = self.cast(self.emit("Less", least, 0, dtype=np.bool_), INT64)
        # ONNX has no assertion, but it does check indices: of this list, only item 0 exists.
        shape = self.emit("Gather", self.unsqueeze(self.sizes(value), [0]), is_negative, rank=1)
        return self.emit("Reshape", value, shape)

    def _name_of(self, operand: Operand, dtype: np.dtype[Any]) -> str:
        if operand is None:
            return ""
        if isinstance(operand, list):
            operand = self.constant(operand, INT64)
        elif not isinstance(operand, Value):
            operand = self.constant(operand, None if isinstance(operand, np.ndarray) else dtype)
        if operand.constant is not None:
            self._constants[operand.name] = operand.constant
        return operand.name

    def _new_name(self) -> str:
        return f"{self.label}:{next(self._numbers)}"


def _needed(nodes: Sequence[graph_pb2.Node], wanted: set[str]) -> list[graph_pb2.Node]:
    """The runtime would compute even what nothing reads."""
    needed = []
    for node in reversed(nodes):
        if not wanted.isdisjoint(node.outputs):
            wanted.update(node.inputs)
            needed.append(node)
    return needed[::-1]


def _declare(values: Sequence[Value]) -> list[graph_pb2.Declaration]:
    return [messages.declaration(value.name, value.dtype, [None] * value.rank) for value in values]
