from google.protobuf.internal import containers as _containers
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from typing import ClassVar as _ClassVar, Iterable as _Iterable, Mapping as _Mapping, Optional as _Optional, Union as _Union

DESCRIPTOR: _descriptor.FileDescriptor

class PassageModelInfo(_message.Message):
    __slots__ = ("model_metadata", "additional_files")
    class Any(_message.Message):
        __slots__ = ("type_url", "value")
        TYPE_URL_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        type_url: bytes
        value: bytes
        def __init__(self, type_url: _Optional[bytes] = ..., value: _Optional[bytes] = ...) -> None: ...
    class File(_message.Message):
        __slots__ = ("file_path",)
        FILE_PATH_FIELD_NUMBER: _ClassVar[int]
        file_path: bytes
        def __init__(self, file_path: _Optional[bytes] = ...) -> None: ...
    MODEL_METADATA_FIELD_NUMBER: _ClassVar[int]
    ADDITIONAL_FILES_FIELD_NUMBER: _ClassVar[int]
    model_metadata: PassageModelInfo.Any
    additional_files: _containers.RepeatedCompositeFieldContainer[PassageModelInfo.File]
    def __init__(self, model_metadata: _Optional[_Union[PassageModelInfo.Any, _Mapping]] = ..., additional_files: _Optional[_Iterable[_Union[PassageModelInfo.File, _Mapping]]] = ...) -> None: ...

class PassageEmbeddingsModelMetadata(_message.Message):
    __slots__ = ("input_window_size", "output_size")
    INPUT_WINDOW_SIZE_FIELD_NUMBER: _ClassVar[int]
    OUTPUT_SIZE_FIELD_NUMBER: _ClassVar[int]
    input_window_size: int
    output_size: int
    def __init__(self, input_window_size: _Optional[int] = ..., output_size: _Optional[int] = ...) -> None: ...
