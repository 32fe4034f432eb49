from google.protobuf.internal import containers as _containers
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from typing import ClassVar as _ClassVar, Iterable as _Iterable, Mapping as _Mapping, Optional as _Optional, Union as _Union

DESCRIPTOR: _descriptor.FileDescriptor

class Program(_message.Message):
    __slots__ = ("blocks",)
    BLOCKS_FIELD_NUMBER: _ClassVar[int]
    blocks: _containers.RepeatedCompositeFieldContainer[Block]
    def __init__(self, blocks: _Optional[_Iterable[_Union[Block, _Mapping]]] = ...) -> None: ...

class Block(_message.Message):
    __slots__ = ("variables", "operators")
    VARIABLES_FIELD_NUMBER: _ClassVar[int]
    OPERATORS_FIELD_NUMBER: _ClassVar[int]
    variables: _containers.RepeatedCompositeFieldContainer[Variable]
    operators: _containers.RepeatedCompositeFieldContainer[Operator]
    def __init__(self, variables: _Optional[_Iterable[_Union[Variable, _Mapping]]] = ..., operators: _Optional[_Iterable[_Union[Operator, _Mapping]]] = ...) -> None: ...

class Variable(_message.Message):
    __slots__ = ("name", "type", "persistable")
    class Dense(_message.Message):
        __slots__ = ("tensor",)
        TENSOR_FIELD_NUMBER: _ClassVar[int]
        tensor: TensorType
        def __init__(self, tensor: _Optional[_Union[TensorType, _Mapping]] = ...) -> None: ...
    class Type(_message.Message):
        __slots__ = ("kind", "dense")
        KIND_FIELD_NUMBER: _ClassVar[int]
        DENSE_FIELD_NUMBER: _ClassVar[int]
        kind: int
        dense: Variable.Dense
        def __init__(self, kind: _Optional[int] = ..., dense: _Optional[_Union[Variable.Dense, _Mapping]] = ...) -> None: ...
    NAME_FIELD_NUMBER: _ClassVar[int]
    TYPE_FIELD_NUMBER: _ClassVar[int]
    PERSISTABLE_FIELD_NUMBER: _ClassVar[int]
    name: bytes
    type: Variable.Type
    persistable: bool
    def __init__(self, name: _Optional[bytes] = ..., type: _Optional[_Union[Variable.Type, _Mapping]] = ..., persistable: bool = ...) -> None: ...

class TensorType(_message.Message):
    __slots__ = ("dtype", "dims")
    DTYPE_FIELD_NUMBER: _ClassVar[int]
    DIMS_FIELD_NUMBER: _ClassVar[int]
    dtype: int
    dims: _containers.RepeatedScalarFieldContainer[int]
    def __init__(self, dtype: _Optional[int] = ..., dims: _Optional[_Iterable[int]] = ...) -> None: ...

class Operator(_message.Message):
    __slots__ = ("inputs", "outputs", "type", "attributes")
    class Slot(_message.Message):
        __slots__ = ("name", "variables")
        NAME_FIELD_NUMBER: _ClassVar[int]
        VARIABLES_FIELD_NUMBER: _ClassVar[int]
        name: bytes
        variables: _containers.RepeatedScalarFieldContainer[bytes]
        def __init__(self, name: _Optional[bytes] = ..., variables: _Optional[_Iterable[bytes]] = ...) -> None: ...
    INPUTS_FIELD_NUMBER: _ClassVar[int]
    OUTPUTS_FIELD_NUMBER: _ClassVar[int]
    TYPE_FIELD_NUMBER: _ClassVar[int]
    ATTRIBUTES_FIELD_NUMBER: _ClassVar[int]
    inputs: _containers.RepeatedCompositeFieldContainer[Operator.Slot]
    outputs: _containers.RepeatedCompositeFieldContainer[Operator.Slot]
    type: bytes
    attributes: _containers.RepeatedCompositeFieldContainer[Attribute]
    def __init__(self, inputs: _Optional[_Iterable[_Union[Operator.Slot, _Mapping]]] = ..., outputs: _Optional[_Iterable[_Union[Operator.Slot, _Mapping]]] = ..., type: _Optional[bytes] = ..., attributes: _Optional[_Iterable[_Union[Attribute, _Mapping]]] = ...) -> None: ...

class Attribute(_message.Message):
    __slots__ = ("name", "type", "integer", "real", "text", "integers", "reals", "texts", "flag", "flags", "block", "long", "blocks", "longs", "doubles", "double")
    NAME_FIELD_NUMBER: _ClassVar[int]
    TYPE_FIELD_NUMBER: _ClassVar[int]
    INTEGER_FIELD_NUMBER: _ClassVar[int]
    REAL_FIELD_NUMBER: _ClassVar[int]
    TEXT_FIELD_NUMBER: _ClassVar[int]
    INTEGERS_FIELD_NUMBER: _ClassVar[int]
    REALS_FIELD_NUMBER: _ClassVar[int]
    TEXTS_FIELD_NUMBER: _ClassVar[int]
    FLAG_FIELD_NUMBER: _ClassVar[int]
    FLAGS_FIELD_NUMBER: _ClassVar[int]
    BLOCK_FIELD_NUMBER: _ClassVar[int]
    LONG_FIELD_NUMBER: _ClassVar[int]
    BLOCKS_FIELD_NUMBER: _ClassVar[int]
    LONGS_FIELD_NUMBER: _ClassVar[int]
    DOUBLES_FIELD_NUMBER: _ClassVar[int]
    DOUBLE_FIELD_NUMBER: _ClassVar[int]
    name: bytes
    type: int
    integer: int
    real: float
    text: bytes
    integers: _containers.RepeatedScalarFieldContainer[int]
    reals: _containers.RepeatedScalarFieldContainer[float]
    texts: _containers.RepeatedScalarFieldContainer[bytes]
    flag: bool
    flags: _containers.RepeatedScalarFieldContainer[bool]
    block: int
    long: int
    blocks: _containers.RepeatedScalarFieldContainer[int]
    longs: _containers.RepeatedScalarFieldContainer[int]
    doubles: _containers.RepeatedScalarFieldContainer[float]
    double: float
    def __init__(self, name: _Optional[bytes] = ..., type: _Optional[int] = ..., integer: _Optional[int] = ..., real: _Optional[float] = ..., text: _Optional[bytes] = ..., integers: _Optional[_Iterable[int]] = ..., reals: _Optional[_Iterable[float]] = ..., texts: _Optional[_Iterable[bytes]] = ..., flag: bool = ..., flags: _Optional[_Iterable[bool]] = ..., block: _Optional[int] = ..., long: _Optional[int] = ..., blocks: _Optional[_Iterable[int]] = ..., longs: _Optional[_Iterable[int]] = ..., doubles: _Optional[_Iterable[float]] = ..., double: _Optional[float] = ...) -> None: ...
