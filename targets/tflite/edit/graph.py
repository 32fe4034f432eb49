"""Edits a TFLite model in memory, as objects of LiteRT's schema module.

Importing that module is slow, so nothing that only runs models imports this one.
"""

import copy
from collections.abc import Sequence
from typing import Any, TypeAlias

import flatbuffers
import numpy as np
from ai_edge_litert import schema_py_generated as schema
from numpy.typing import ArrayLike, DTypeLike, NDArray

SchemaTensor: TypeAlias = Any
Operator: TypeAlias = Any
Shape: TypeAlias = tuple[int, ...]

ABSENT = -1
"""Stands for an optional operand that is left out."""

_OPERATOR_NAMES: dict[int, str] = {
    code: name for name, code in vars(schema.BuiltinOperator).items() if name.isupper()
}
_TYPE_NAMES: dict[int, str] = {
    code: name.lower() for name, code in vars(schema.TensorType).items() if name.isupper()
}
_DTYPES = {code: np.dtype(name) for code, name in _TYPE_NAMES.items() if name in np.sctypeDict}
_TENSOR_TYPES = {dtype: code for code, dtype in _DTYPES.items()} | {
    np.dtype(bytes): schema.TensorType.STRING
}
_QUANTISED_TYPES = {getattr(schema.TensorType, name) for name in ("INT4", "INT8", "UINT8", "INT16")}
_LAST_ONE_BYTE_OPCODE = 127
_BUFFER_ALIGNMENT = 16


class UnsupportedGraph(Exception):
    """The graph uses something that an edit does not understand. The message says what."""


class _AlignedBuffer(schema.BufferT):  # type: ignore[misc]
    """The schema asks for aligned data, but its generated Python does not provide it."""

    def Pack(self, builder: Any) -> Any:  # noqa: N802
        if self.data is not None:
            builder.Prep(_BUFFER_ALIGNMENT, len(self.data))
        return super().Pack(builder)


class Graph:
    """One subgraph of a model. Tensors are named by index.

    Buffers may be shared, between tensors and between copies, so they are never changed in place.
    """

    def __init__(self, model: Any, subgraph: int = 0) -> None:
        self.model = model
        self.subgraph = model.subgraphs[subgraph]
        self.tensors: Sequence[SchemaTensor] = self.subgraph.tensors
        self._subgraph_index = subgraph

    @classmethod
    def empty(cls) -> "Graph":
        model = schema.ModelT(version=3, buffers=[_AlignedBuffer()], subgraphs=[schema.SubGraphT()])
        return cls(_with_lists(model))

    @classmethod
    def parse(cls, data: bytes) -> "Graph":
        model = schema.ModelT.InitFromPackedBuf(data, 0)
        model.buffers = [
            _AlignedBuffer(
                np.frombuffer(data, np.uint8, each.size, each.offset) if each.size else each.data
            )
            for each in model.buffers
        ]
        return cls(_with_lists(model))

    def copy(self) -> "Graph":
        """A copy whose tensors and operators can be edited. It shares the weights."""
        model = copy.copy(self.model)
        model.subgraphs = [copy.copy(subgraph) for subgraph in model.subgraphs]
        for subgraph in model.subgraphs:
            subgraph.tensors = [copy.copy(tensor) for tensor in subgraph.tensors]
            subgraph.operators = [copy.copy(operator) for operator in subgraph.operators]
            for operator in subgraph.operators:
                operator.builtinOptions = copy.copy(operator.builtinOptions)
        return Graph(_with_lists(model), self._subgraph_index)

    def serialise(self) -> bytes:
        """The whole model as a flatbuffer, without any zip that followed the original."""
        weights = sum(len(each.data) for each in self.model.buffers if each.data is not None)
        builder = flatbuffers.Builder(weights + (1 << 18))
        builder.Finish(self.model.Pack(builder), file_identifier=b"TFL3")
        return bytes(builder.Output())

    @property
    def operators(self) -> Sequence[Operator]:
        operators: list[Operator] = self.subgraph.operators
        return operators

    def kind(self, operator: Operator) -> str:
        """The operator's name in the schema, such as `RESHAPE`."""
        code = self.model.operatorCodes[operator.opcodeIndex]
        return _OPERATOR_NAMES.get(builtin_of(code), "UNKNOWN")

    def shape(self, tensor: int) -> Shape:
        shape = self.tensors[tensor].shape
        return () if shape is None else tuple(map(int, shape))

    def signature(self, tensor: int) -> Shape:
        """The shape, with -1 where it can be resized."""
        signature = indices(self.tensors[tensor].shapeSignature)
        return tuple(signature) or self.shape(tensor)

    def name(self, tensor: int) -> str:
        return as_text(self.tensors[tensor].name)

    def dtype_name(self, tensor: int) -> str:
        """As numpy spells it, though numpy lacks some, such as `int4` and `resource`."""
        return _TYPE_NAMES.get(self.tensors[tensor].type, "unknown")

    def is_constant(self, tensor: int) -> bool:
        data = self.model.buffers[self.tensors[tensor].buffer].data
        return data is not None and len(data) > 0

    def constant(self, tensor: int) -> NDArray[Any]:
        """A constant's stored values, not dequantised."""
        described = self.tensors[tensor]
        if not self.is_constant(tensor) or described.sparsity or described.type not in _DTYPES:
            raise UnsupportedGraph(f"tensor {tensor} is not a plain constant")
        data = self.model.buffers[described.buffer].data
        return np.frombuffer(data, _DTYPES[described.type]).reshape(self.shape(tensor))

    def has_quantised_layers(self) -> bool:
        """Whether some matrix product runs on integers, and so rounds its activations."""
        return any(
            self.tensors[operator.inputs[1]].type in _QUANTISED_TYPES
            for operator in self.operators
            if self.kind(operator) in ("BATCH_MATMUL", "CONV_2D", "FULLY_CONNECTED")
        )

    def set_shape(self, tensor: int, shape: Sequence[int]) -> None:
        self.tensors[tensor].shape = list(shape)
        self.tensors[tensor].shapeSignature = None

    def open_shape(self, tensor: int, shape: Sequence[int]) -> None:
        """As `set_shape`, but every size may change."""
        self.set_shape(tensor, shape)
        self.tensors[tensor].shapeSignature = [-1] * len(shape)

    def set_constant(self, tensor: int, values: NDArray[Any]) -> None:
        self.set_shape(tensor, values.shape)
        self.tensors[tensor].buffer = self._add_buffer(values.tobytes())

    def add_tensor(self, shape: Sequence[int], dtype: DTypeLike, name: str = "") -> int:
        name = name or f"tensor_{len(self.tensors)}"
        tensor = schema.TensorT(shape=list(shape), type=_TENSOR_TYPES[np.dtype(dtype)], name=name)
        self.subgraph.tensors.append(tensor)
        return len(self.tensors) - 1

    def add_constant(self, values: ArrayLike, dtype: DTypeLike | None = None) -> int:
        array = np.asarray(values, dtype)
        tensor = self.add_tensor(array.shape, array.dtype)
        self.set_constant(tensor, array)
        return tensor

    def add_operator(
        self, kind: str, inputs: Sequence[int], outputs: Sequence[int], settings: Any = None
    ) -> None:
        """Append an operator. `settings` come from `options`."""
        code = self._opcode_index(getattr(schema.BuiltinOperator, kind))
        operator = schema.OperatorT(opcodeIndex=code, inputs=list(inputs), outputs=list(outputs))
        if settings is not None:
            options_name = type(settings).__name__.removesuffix("T")
            operator.builtinOptionsType = getattr(schema.BuiltinOptions, options_name)
            operator.builtinOptions = settings
        self.subgraph.operators.append(operator)

    def set_metadata(self, name: str, data: bytes) -> None:
        others = [each for each in self.model.metadata if as_text(each.name) != name]
        self.model.metadata = [*others, schema.MetadataT(name, self._add_buffer(data))]

    def prune(self) -> None:
        """Drop the operators and constant data that no output needs. Indices stay as they are."""
        needed, kept = set(self.subgraph.outputs), []
        for operator in reversed(self.operators):
            # An operator without outputs is there for its side effect.
            if not operator.outputs or needed.intersection(operator.outputs):
                needed.update(operator.inputs)
                kept.append(operator)
        self.subgraph.operators = kept[::-1]
        for index, tensor in enumerate(self.tensors):
            if index not in needed:
                tensor.buffer = 0
        used = {tensor.buffer for each in self.model.subgraphs for tensor in each.tensors}
        used.update(entry.buffer for entry in self.model.metadata)
        self.model.buffers = [
            buffer if index in used else _AlignedBuffer()
            for index, buffer in enumerate(self.model.buffers)
        ]

    def _add_buffer(self, data: bytes) -> int:
        self.model.buffers.append(_AlignedBuffer(np.frombuffer(data, np.uint8)))
        return len(self.model.buffers) - 1

    def _opcode_index(self, builtin: int) -> int:
        for index, code in enumerate(self.model.operatorCodes):
            if builtin_of(code) == builtin:
                return index
        code = schema.OperatorCodeT(builtinCode=builtin, version=least_version(builtin))
        code.deprecatedBuiltinCode = min(builtin, _LAST_ONE_BYTE_OPCODE)
        self.model.operatorCodes.append(code)
        return len(self.model.operatorCodes) - 1


def options(name: str, **fields: Any) -> Any:
    """An operator's options: `options("Softmax", beta=1.0)`."""
    return getattr(schema, f"{name}OptionsT")(**fields)


def builtin_of(code: Any) -> int:
    """An operator code's number. Older files have it only in the one-byte field."""
    return int(max(code.builtinCode, code.deprecatedBuiltinCode))


def least_version(builtin: int) -> int:
    """The earliest version of an operator that LiteRT has a kernel for."""
    return 2 if builtin == schema.BuiltinOperator.BROADCAST_TO else 1


def as_text(field: bytes | str | None) -> str:
    """A string field: bytes if it was parsed, str if it was set, and None if it is absent."""
    return field.decode(errors="replace") if isinstance(field, bytes) else field or ""


def _with_lists(model: Any) -> Any:
    """Give the vectors that edits touch lists of their own, in place of arrays and None."""
    for field in ("buffers", "operatorCodes", "metadata"):
        setattr(model, field, list(getattr(model, field) or ()))
    for subgraph in model.subgraphs:
        subgraph.tensors = list(subgraph.tensors or ())
        subgraph.operators = list(subgraph.operators or ())
        for node in (subgraph, *subgraph.operators):
            node.inputs, node.outputs = indices(node.inputs), indices(node.outputs)
    return model


def indices(vector: Sequence[int] | None) -> list[int]:
    return [] if vector is None else list(map(int, vector))
