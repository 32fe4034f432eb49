from google.protobuf.internal import containers as _containers
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from typing import ClassVar as _ClassVar, Iterable as _Iterable, Mapping as _Mapping, Optional as _Optional, Union as _Union

DESCRIPTOR: _descriptor.FileDescriptor

class ModelInfo(_message.Message):
    __slots__ = ("optimization_target", "version", "additional_files", "valid_duration", "keep_beyond_valid_duration")
    class File(_message.Message):
        __slots__ = ("file_path",)
        FILE_PATH_FIELD_NUMBER: _ClassVar[int]
        file_path: bytes
        def __init__(self, file_path: _Optional[bytes] = ...) -> None: ...
    class Duration(_message.Message):
        __slots__ = ("seconds",)
        SECONDS_FIELD_NUMBER: _ClassVar[int]
        seconds: int
        def __init__(self, seconds: _Optional[int] = ...) -> None: ...
    OPTIMIZATION_TARGET_FIELD_NUMBER: _ClassVar[int]
    VERSION_FIELD_NUMBER: _ClassVar[int]
    ADDITIONAL_FILES_FIELD_NUMBER: _ClassVar[int]
    VALID_DURATION_FIELD_NUMBER: _ClassVar[int]
    KEEP_BEYOND_VALID_DURATION_FIELD_NUMBER: _ClassVar[int]
    optimization_target: int
    version: int
    additional_files: _containers.RepeatedCompositeFieldContainer[ModelInfo.File]
    valid_duration: ModelInfo.Duration
    keep_beyond_valid_duration: bool
    def __init__(self, optimization_target: _Optional[int] = ..., version: _Optional[int] = ..., additional_files: _Optional[_Iterable[_Union[ModelInfo.File, _Mapping]]] = ..., valid_duration: _Optional[_Union[ModelInfo.Duration, _Mapping]] = ..., keep_beyond_valid_duration: bool = ...) -> None: ...

class CrxHeader(_message.Message):
    __slots__ = ("rsa_proofs", "ecdsa_proofs", "signed_header_data")
    class Proof(_message.Message):
        __slots__ = ("public_key", "signature")
        PUBLIC_KEY_FIELD_NUMBER: _ClassVar[int]
        SIGNATURE_FIELD_NUMBER: _ClassVar[int]
        public_key: bytes
        signature: bytes
        def __init__(self, public_key: _Optional[bytes] = ..., signature: _Optional[bytes] = ...) -> None: ...
    RSA_PROOFS_FIELD_NUMBER: _ClassVar[int]
    ECDSA_PROOFS_FIELD_NUMBER: _ClassVar[int]
    SIGNED_HEADER_DATA_FIELD_NUMBER: _ClassVar[int]
    rsa_proofs: _containers.RepeatedCompositeFieldContainer[CrxHeader.Proof]
    ecdsa_proofs: _containers.RepeatedCompositeFieldContainer[CrxHeader.Proof]
    signed_header_data: bytes
    def __init__(self, rsa_proofs: _Optional[_Iterable[_Union[CrxHeader.Proof, _Mapping]]] = ..., ecdsa_proofs: _Optional[_Iterable[_Union[CrxHeader.Proof, _Mapping]]] = ..., signed_header_data: _Optional[bytes] = ...) -> None: ...

class CrxSignedData(_message.Message):
    __slots__ = ("crx_id", "target")
    CRX_ID_FIELD_NUMBER: _ClassVar[int]
    TARGET_FIELD_NUMBER: _ClassVar[int]
    crx_id: bytes
    target: bytes
    def __init__(self, crx_id: _Optional[bytes] = ..., target: _Optional[bytes] = ...) -> None: ...
