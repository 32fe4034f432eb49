from google.protobuf.internal import containers as _containers
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from typing import ClassVar as _ClassVar, Iterable as _Iterable, Mapping as _Mapping, Optional as _Optional, Union as _Union

DESCRIPTOR: _descriptor.FileDescriptor

class ModelProto(_message.Message):
    __slots__ = ("ir_version", "graph", "operator_sets", "functions")
    class OperatorSet(_message.Message):
        __slots__ = ("domain", "version")
        DOMAIN_FIELD_NUMBER: _ClassVar[int]
        VERSION_FIELD_NUMBER: _ClassVar[int]
        domain: bytes
        version: int
        def __init__(self, domain: _Optional[bytes] = ..., version: _Optional[int] = ...) -> None: ...
    class Function(_message.Message):
        __slots__ = ("nodes", "defaults")
        NODES_FIELD_NUMBER: _ClassVar[int]
        DEFAULTS_FIELD_NUMBER: _ClassVar[int]
        nodes: _containers.RepeatedCompositeFieldContainer[NodeProto]
        defaults: _containers.RepeatedCompositeFieldContainer[AttributeProto]
        def __init__(self, nodes: _Optional[_Iterable[_Union[NodeProto, _Mapping]]] = ..., defaults: _Optional[_Iterable[_Union[AttributeProto, _Mapping]]] = ...) -> None: ...
    IR_VERSION_FIELD_NUMBER: _ClassVar[int]
    GRAPH_FIELD_NUMBER: _ClassVar[int]
    OPERATOR_SETS_FIELD_NUMBER: _ClassVar[int]
    FUNCTIONS_FIELD_NUMBER: _ClassVar[int]
    ir_version: int
    graph: GraphProto
    operator_sets: _containers.RepeatedCompositeFieldContainer[ModelProto.OperatorSet]
    functions: _containers.RepeatedCompositeFieldContainer[ModelProto.Function]
    def __init__(self, ir_version: _Optional[int] = ..., graph: _Optional[_Union[GraphProto, _Mapping]] = ..., operator_sets: _Optional[_Iterable[_Union[ModelProto.OperatorSet, _Mapping]]] = ..., functions: _Optional[_Iterable[_Union[ModelProto.Function, _Mapping]]] = ...) -> None: ...

class GraphProto(_message.Message):
    __slots__ = ("nodes", "name", "weights", "inputs", "outputs", "sparse_weights")
    NODES_FIELD_NUMBER: _ClassVar[int]
    NAME_FIELD_NUMBER: _ClassVar[int]
    WEIGHTS_FIELD_NUMBER: _ClassVar[int]
    INPUTS_FIELD_NUMBER: _ClassVar[int]
    OUTPUTS_FIELD_NUMBER: _ClassVar[int]
    SPARSE_WEIGHTS_FIELD_NUMBER: _ClassVar[int]
    nodes: _containers.RepeatedCompositeFieldContainer[NodeProto]
    name: str
    weights: _containers.RepeatedCompositeFieldContainer[TensorProto]
    inputs: _containers.RepeatedCompositeFieldContainer[ValueProto]
    outputs: _containers.RepeatedCompositeFieldContainer[ValueProto]
    sparse_weights: _containers.RepeatedCompositeFieldContainer[SparseTensorProto]
    def __init__(self, nodes: _Optional[_Iterable[_Union[NodeProto, _Mapping]]] = ..., name: _Optional[str] = ..., weights: _Optional[_Iterable[_Union[TensorProto, _Mapping]]] = ..., inputs: _Optional[_Iterable[_Union[ValueProto, _Mapping]]] = ..., outputs: _Optional[_Iterable[_Union[ValueProto, _Mapping]]] = ..., sparse_weights: _Optional[_Iterable[_Union[SparseTensorProto, _Mapping]]] = ...) -> None: ...

class NodeProto(_message.Message):
    __slots__ = ("inputs", "outputs", "name", "operator", "attributes", "domain")
    INPUTS_FIELD_NUMBER: _ClassVar[int]
    OUTPUTS_FIELD_NUMBER: _ClassVar[int]
    NAME_FIELD_NUMBER: _ClassVar[int]
    OPERATOR_FIELD_NUMBER: _ClassVar[int]
    ATTRIBUTES_FIELD_NUMBER: _ClassVar[int]
    DOMAIN_FIELD_NUMBER: _ClassVar[int]
    inputs: _containers.RepeatedScalarFieldContainer[str]
    outputs: _containers.RepeatedScalarFieldContainer[str]
    name: str
    operator: bytes
    attributes: _containers.RepeatedCompositeFieldContainer[AttributeProto]
    domain: str
    def __init__(self, inputs: _Optional[_Iterable[str]] = ..., outputs: _Optional[_Iterable[str]] = ..., name: _Optional[str] = ..., operator: _Optional[bytes] = ..., attributes: _Optional[_Iterable[_Union[AttributeProto, _Mapping]]] = ..., domain: _Optional[str] = ...) -> None: ...

class AttributeProto(_message.Message):
    __slots__ = ("name", "real", "integer", "text", "tensor", "graph", "integers", "texts", "tensors", "graphs", "type", "sparse_tensor", "sparse_tensors")
    NAME_FIELD_NUMBER: _ClassVar[int]
    REAL_FIELD_NUMBER: _ClassVar[int]
    INTEGER_FIELD_NUMBER: _ClassVar[int]
    TEXT_FIELD_NUMBER: _ClassVar[int]
    TENSOR_FIELD_NUMBER: _ClassVar[int]
    GRAPH_FIELD_NUMBER: _ClassVar[int]
    INTEGERS_FIELD_NUMBER: _ClassVar[int]
    TEXTS_FIELD_NUMBER: _ClassVar[int]
    TENSORS_FIELD_NUMBER: _ClassVar[int]
    GRAPHS_FIELD_NUMBER: _ClassVar[int]
    TYPE_FIELD_NUMBER: _ClassVar[int]
    SPARSE_TENSOR_FIELD_NUMBER: _ClassVar[int]
    SPARSE_TENSORS_FIELD_NUMBER: _ClassVar[int]
    name: str
    real: float
    integer: int
    text: str
    tensor: _containers.RepeatedCompositeFieldContainer[TensorProto]
    graph: _containers.RepeatedCompositeFieldContainer[GraphProto]
    integers: _containers.RepeatedScalarFieldContainer[int]
    texts: _containers.RepeatedScalarFieldContainer[str]
    tensors: _containers.RepeatedCompositeFieldContainer[TensorProto]
    graphs: _containers.RepeatedCompositeFieldContainer[GraphProto]
    type: int
    sparse_tensor: _containers.RepeatedCompositeFieldContainer[SparseTensorProto]
    sparse_tensors: _containers.RepeatedCompositeFieldContainer[SparseTensorProto]
    def __init__(self, name: _Optional[str] = ..., real: _Optional[float] = ..., integer: _Optional[int] = ..., text: _Optional[str] = ..., tensor: _Optional[_Iterable[_Union[TensorProto, _Mapping]]] = ..., graph: _Optional[_Iterable[_Union[GraphProto, _Mapping]]] = ..., integers: _Optional[_Iterable[int]] = ..., texts: _Optional[_Iterable[str]] = ..., tensors: _Optional[_Iterable[_Union[TensorProto, _Mapping]]] = ..., graphs: _Optional[_Iterable[_Union[GraphProto, _Mapping]]] = ..., type: _Optional[int] = ..., sparse_tensor: _Optional[_Iterable[_Union[SparseTensorProto, _Mapping]]] = ..., sparse_tensors: _Optional[_Iterable[_Union[SparseTensorProto, _Mapping]]] = ...) -> None: ...

class TensorProto(_message.Message):
    __slots__ = ("shape", "element", "name", "data", "external_data")
    class Entry(_message.Message):
        __slots__ = ("key", "value")
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: bytes
        value: bytes
        def __init__(self, key: _Optional[bytes] = ..., value: _Optional[bytes] = ...) -> None: ...
    SHAPE_FIELD_NUMBER: _ClassVar[int]
    ELEMENT_FIELD_NUMBER: _ClassVar[int]
    NAME_FIELD_NUMBER: _ClassVar[int]
    DATA_FIELD_NUMBER: _ClassVar[int]
    EXTERNAL_DATA_FIELD_NUMBER: _ClassVar[int]
    shape: _containers.RepeatedScalarFieldContainer[int]
    element: int
    name: bytes
    data: bytes
    external_data: _containers.RepeatedCompositeFieldContainer[TensorProto.Entry]
    def __init__(self, shape: _Optional[_Iterable[int]] = ..., element: _Optional[int] = ..., name: _Optional[bytes] = ..., data: _Optional[bytes] = ..., external_data: _Optional[_Iterable[_Union[TensorProto.Entry, _Mapping]]] = ...) -> None: ...

class SparseTensorProto(_message.Message):
    __slots__ = ("values", "indices")
    VALUES_FIELD_NUMBER: _ClassVar[int]
    INDICES_FIELD_NUMBER: _ClassVar[int]
    values: TensorProto
    indices: TensorProto
    def __init__(self, values: _Optional[_Union[TensorProto, _Mapping]] = ..., indices: _Optional[_Union[TensorProto, _Mapping]] = ...) -> None: ...

class ValueProto(_message.Message):
    __slots__ = ("name", "type")
    class Dimension(_message.Message):
        __slots__ = ("size", "symbol")
        SIZE_FIELD_NUMBER: _ClassVar[int]
        SYMBOL_FIELD_NUMBER: _ClassVar[int]
        size: int
        symbol: str
        def __init__(self, size: _Optional[int] = ..., symbol: _Optional[str] = ...) -> None: ...
    class Shape(_message.Message):
        __slots__ = ("dimensions",)
        DIMENSIONS_FIELD_NUMBER: _ClassVar[int]
        dimensions: _containers.RepeatedCompositeFieldContainer[ValueProto.Dimension]
        def __init__(self, dimensions: _Optional[_Iterable[_Union[ValueProto.Dimension, _Mapping]]] = ...) -> None: ...
    class TensorType(_message.Message):
        __slots__ = ("element", "shape")
        ELEMENT_FIELD_NUMBER: _ClassVar[int]
        SHAPE_FIELD_NUMBER: _ClassVar[int]
        element: int
        shape: ValueProto.Shape
        def __init__(self, element: _Optional[int] = ..., shape: _Optional[_Union[ValueProto.Shape, _Mapping]] = ...) -> None: ...
    class Type(_message.Message):
        __slots__ = ("tensor",)
        TENSOR_FIELD_NUMBER: _ClassVar[int]
        tensor: ValueProto.TensorType
        def __init__(self, tensor: _Optional[_Union[ValueProto.TensorType, _Mapping]] = ...) -> None: ...
    NAME_FIELD_NUMBER: _ClassVar[int]
    TYPE_FIELD_NUMBER: _ClassVar[int]
    name: bytes
    type: ValueProto.Type
    def __init__(self, name: _Optional[bytes] = ..., type: _Optional[_Union[ValueProto.Type, _Mapping]] = ...) -> None: ...
