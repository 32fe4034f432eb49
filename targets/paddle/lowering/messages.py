"""The parts of an ONNX file. Importing the onnx package would take longer than a whole load."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from targets.onnx.outline import ELEMENT_TYPES
from targets.paddle.protos.graph_pb2 import Attribute, Declaration, Graph, Model, Node, Tensor

_OPERATOR_SET, _IR_VERSION = 17, 8
_FLOAT, _INT, _STRING, _GRAPH, _INTS, _STRINGS = 1, 2, 3, 5, 7, 8


def element_type(dtype: DTypeLike) -> int:
    return ELEMENT_TYPES.index(np.dtype(dtype).name)


def model(graph: Graph) -> Model:
    operators = Model.OperatorSet(domain="", version=_OPERATOR_SET)
    return Model(ir_version=_IR_VERSION, graph=graph, operator_sets=[operators])


def tensor(name: str, array: NDArray[Any]) -> Tensor:
    element = element_type(array.dtype)
    return Tensor(name=name, element=element, shape=array.shape, data=array.tobytes())


def declaration(name: str, dtype: DTypeLike, shape: Sequence[int | str | None]) -> Declaration:
    """Each size is fixed, named or unknown."""
    dimensions = [
        Declaration.Dimension(symbol=size)
        if isinstance(size, str)
        else Declaration.Dimension(size=size)
        for size in shape
    ]
    kind = Declaration.TensorType(
        element=element_type(dtype), shape=Declaration.Shape(dimensions=dimensions)
    )
    return Declaration(name=name, type=Declaration.Type(tensor=kind))


def node(
    operator: str, inputs: Sequence[str], outputs: Sequence[str], attributes: Mapping[str, Any]
) -> Node:
    """It is named after its first output. Attributes that are None are left out."""
    given = [_attribute(k, value) for k, value in sorted(attributes.items()) if value is not None]
    return Node(
        operator=operator, name=outputs[0], inputs=inputs, outputs=outputs, attributes=given
    )


def _attribute(name: str, value: Any) -> Attribute:
    match value:
        case int() | np.integer():
            return Attribute(name=name, type=_INT, integer=int(value))
        case float() | np.floating():
            return Attribute(name=name, type=_FLOAT, real=float(value))
        case str():
            return Attribute(name=name, type=_STRING, text=value)
        case Graph():
            return Attribute(name=name, type=_GRAPH, graph=value)
        case [str(), *_]:
            return Attribute(name=name, type=_STRINGS, texts=value)
        case [int(), *_]:
            return Attribute(name=name, type=_INTS, integers=value)
    raise TypeError(f"The attribute {name} is empty, or of a type that is not written yet")
