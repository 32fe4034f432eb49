"""Builds an ONNX graph, and keeps track of each value's type and rank.

graph = OnnxBuilder(operator_set=20)
x = graph.input("x", [-1, 4])
content = graph.serialise([graph.emit("Gelu", graph.emit("Mul", x, 2), approximate="tanh")])
"""

import itertools
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray

from targets.runtimes.onnx.outline import ELEMENT_TYPES
from targets.runtimes.onnx.protos import onnx_pb2 as messages

FLOAT, INT64 = np.dtype(np.float32), np.dtype(np.int64)
CONTRIB = "com.microsoft"
"""The domain of ONNX Runtime's own operators."""

_IR_VERSION, _CONTRIB_VERSION = 9, 1
_FLOAT, _INT, _STRING, _GRAPH, _INTS, _STRINGS = 1, 2, 3, 5, 7, 8


@dataclass(frozen=True, slots=True, eq=False)
class Value:
    """Sizes are not tracked, so that one graph serves inputs of any size."""

    name: str
    dtype: np.dtype[Any]
    rank: int
    constant: NDArray[Any] | None = None


Operand = Value | NDArray[Any] | float | list[int] | None
"""A bare number takes the type of the operator's first value, and a list is of int64."""


class OnnxBuilder:
    def __init__(self, operator_set: int) -> None:
        self.label = "value"
        """Begins the names of new nodes, so that a failure at run time can be traced back."""
        self.inputs: dict[str, messages.ValueProto] = {}
        self._operator_sets = {"": operator_set, CONTRIB: _CONTRIB_VERSION}
        self._numbers = itertools.count()
        self._nodes: list[messages.NodeProto] = []
        self._constants: dict[str, NDArray[Any]] = {}

    def input(self, name: str, shape: Sequence[int], dtype: DTypeLike = FLOAT) -> Value:
        """A negative size is left open. Asked for again, it is the same input."""
        value = Value(name, np.dtype(dtype), len(shape))
        sizes = [size if size >= 0 else f"{name}_{axis}" for axis, size in enumerate(shape)]
        self.inputs[name] = _declaration(value, sizes)
        return value

    def constant(self, values: ArrayLike, dtype: DTypeLike = FLOAT) -> Value:
        """It enters the graph only if something uses it."""
        array = np.asarray(values, dtype)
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
        """One ONNX operator. Unless told otherwise, the result is like its first value.

        Attributes that are None are left out. `domain` names another domain than ONNX's own.
        """
        first = next(operand for operand in operands if isinstance(operand, Value))
        dtype = first.dtype if dtype is None else np.dtype(dtype)
        result = self.new_value(dtype, first.rank if rank is None else rank)
        self.emit_into([result], operator, *operands, **attributes)
        return result

    def emit_into(
        self,
        results: Sequence[Value],
        operator: str,
        /,
        *operands: Operand,
        domain: str | None = None,
        **attributes: Any,
    ) -> None:
        first = next(operand for operand in operands if isinstance(operand, Value))
        inputs = [self._name_of(operand, first.dtype) for operand in operands]
        while not inputs[-1]:  # The runtime would not fuse a convolution whose bias is "".
            inputs.pop()
        node = messages.NodeProto(
            operator=operator.encode(),
            domain=domain,
            name=results[0].name,
            inputs=inputs,
            outputs=[result.name for result in results],
            attributes=[_attribute(*each) for each in attributes.items() if each[1] is not None],
        )
        self._nodes.append(node)

    def new_value(self, dtype: DTypeLike, rank: int) -> Value:
        return Value(self._new_name(), np.dtype(dtype), rank)

    def body(
        self, like: Sequence[Value], build: Callable[..., Sequence[Value]]
    ) -> messages.GraphProto:
        """The inside of a loop. `build` gets a parameter like each value, and returns results.

        Besides its parameters, it may use only constants.
        """
        parameters = [self.new_value(value.dtype, value.rank) for value in like]
        outer, self._nodes = self._nodes, []
        try:
            results = [self.emit("Identity", result) for result in build(*parameters)]
            return messages.GraphProto(
                name=self._new_name(),
                nodes=self._nodes,
                inputs=[_declaration(value, [None] * value.rank) for value in parameters],
                outputs=[_declaration(value, [None] * value.rank) for value in results],
            )
        finally:
            self._nodes = outer

    def serialise(self, outputs: Sequence[Value]) -> bytes:
        """The ONNX file. This uses the builder up."""
        results = [self.emit("Identity", output) for output in outputs]
        graph = messages.GraphProto(
            name="main",
            nodes=_needed(self._nodes, {result.name for result in results}),
            inputs=self.inputs.values(),
            outputs=[_declaration(result, None) for result in results],
        )
        model = messages.ModelProto(ir_version=_IR_VERSION, graph=graph)
        for domain, version in self._operator_sets.items():
            model.operator_sets.add(domain=domain.encode(), version=version)
        # Weights can be hundreds of megabytes, so each is let go as soon as the message has it.
        for name in list(self._constants):
            array = self._constants.pop(name)
            model.graph.weights.add(
                name=name.encode(),
                element=_element_type(array.dtype),
                shape=array.shape,
                data=array.tobytes(),
            )
        return model.SerializeToString()

    def cast(self, value: Value, dtype: DTypeLike) -> Value:
        if value.dtype == dtype:
            return value
        return self.emit("Cast", value, to=_element_type(dtype), dtype=dtype)

    def reshape(self, x: Value, *shape: int) -> Value:
        """0 keeps a size and -1 takes what is left."""
        return self.emit("Reshape", x, list(shape), rank=len(shape))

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
        elif isinstance(operand, np.ndarray):
            operand = self.constant(operand, operand.dtype)
        elif not isinstance(operand, Value):
            operand = self.constant(operand, dtype)
        if operand.constant is not None:
            self._constants[operand.name] = operand.constant
        return operand.name

    def _new_name(self) -> str:
        return f"{self.label}:{next(self._numbers)}"


def _element_type(dtype: DTypeLike) -> int:
    """ONNX's number for a type."""
    return ELEMENT_TYPES.index(np.dtype(dtype).name)


def _needed(nodes: Sequence[messages.NodeProto], wanted: set[str]) -> list[messages.NodeProto]:
    """The runtime would compute even what nothing reads."""
    needed = []
    for node in reversed(nodes):
        if not wanted.isdisjoint(node.outputs):
            wanted.update(node.inputs)
            needed.append(node)
    return needed[::-1]


def _declaration(value: Value, sizes: Sequence[int | str | None] | None) -> messages.ValueProto:
    """Each size is fixed, named or unknown. Without sizes, even the rank is left to the runtime."""
    tensor: dict[str, Any] = {"element": _element_type(value.dtype)}
    if sizes is not None:
        dimensions = [{"symbol" if isinstance(size, str) else "size": size} for size in sizes]
        tensor["shape"] = {"dimensions": dimensions}
    return messages.ValueProto(name=value.name.encode(), type={"tensor": tensor})


def _attribute(name: str, value: Any) -> messages.AttributeProto:
    match value:
        case int() | np.integer():
            return messages.AttributeProto(name=name, type=_INT, integer=int(value))
        case float() | np.floating():
            return messages.AttributeProto(name=name, type=_FLOAT, real=float(value))
        case str():
            return messages.AttributeProto(name=name, type=_STRING, text=value)
        case messages.GraphProto():
            return messages.AttributeProto(name=name, type=_GRAPH, graph=[value])
        case [str(), *_]:
            return messages.AttributeProto(name=name, type=_STRINGS, texts=value)
        case [int(), *_]:
            return messages.AttributeProto(name=name, type=_INTS, integers=value)
    raise TypeError(f"The attribute {name} is empty, or of a type that is not written yet")
