from google.protobuf.internal import containers as _containers
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from typing import ClassVar as _ClassVar, Iterable as _Iterable, Mapping as _Mapping, Optional as _Optional, Union as _Union

DESCRIPTOR: _descriptor.FileDescriptor

class MetadataHolder(_message.Message):
    __slots__ = ("model_metadata",)
    class Any(_message.Message):
        __slots__ = ("type_url", "value")
        TYPE_URL_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        type_url: bytes
        value: bytes
        def __init__(self, type_url: _Optional[bytes] = ..., value: _Optional[bytes] = ...) -> None: ...
    MODEL_METADATA_FIELD_NUMBER: _ClassVar[int]
    model_metadata: MetadataHolder.Any
    def __init__(self, model_metadata: _Optional[_Union[MetadataHolder.Any, _Mapping]] = ...) -> None: ...

class PageTopicsModelMetadata(_message.Message):
    __slots__ = ("version", "parameters", "taxonomy_version")
    class Visibility(_message.Message):
        __slots__ = ("category_name",)
        CATEGORY_NAME_FIELD_NUMBER: _ClassVar[int]
        category_name: bytes
        def __init__(self, category_name: _Optional[bytes] = ...) -> None: ...
    class Categories(_message.Message):
        __slots__ = ("max_categories", "min_category_weight", "min_normalized_weight_within_top_n", "min_none_weight")
        MAX_CATEGORIES_FIELD_NUMBER: _ClassVar[int]
        MIN_CATEGORY_WEIGHT_FIELD_NUMBER: _ClassVar[int]
        MIN_NORMALIZED_WEIGHT_WITHIN_TOP_N_FIELD_NUMBER: _ClassVar[int]
        MIN_NONE_WEIGHT_FIELD_NUMBER: _ClassVar[int]
        max_categories: int
        min_category_weight: float
        min_normalized_weight_within_top_n: float
        min_none_weight: float
        def __init__(self, max_categories: _Optional[int] = ..., min_category_weight: _Optional[float] = ..., min_normalized_weight_within_top_n: _Optional[float] = ..., min_none_weight: _Optional[float] = ...) -> None: ...
    class Parameters(_message.Message):
        __slots__ = ("visibility", "categories")
        VISIBILITY_FIELD_NUMBER: _ClassVar[int]
        CATEGORIES_FIELD_NUMBER: _ClassVar[int]
        visibility: PageTopicsModelMetadata.Visibility
        categories: PageTopicsModelMetadata.Categories
        def __init__(self, visibility: _Optional[_Union[PageTopicsModelMetadata.Visibility, _Mapping]] = ..., categories: _Optional[_Union[PageTopicsModelMetadata.Categories, _Mapping]] = ...) -> None: ...
    VERSION_FIELD_NUMBER: _ClassVar[int]
    PARAMETERS_FIELD_NUMBER: _ClassVar[int]
    TAXONOMY_VERSION_FIELD_NUMBER: _ClassVar[int]
    version: int
    parameters: PageTopicsModelMetadata.Parameters
    taxonomy_version: int
    def __init__(self, version: _Optional[int] = ..., parameters: _Optional[_Union[PageTopicsModelMetadata.Parameters, _Mapping]] = ..., taxonomy_version: _Optional[int] = ...) -> None: ...

class OverrideList(_message.Message):
    __slots__ = ("entries",)
    class Topics(_message.Message):
        __slots__ = ("ids",)
        IDS_FIELD_NUMBER: _ClassVar[int]
        ids: _containers.RepeatedScalarFieldContainer[int]
        def __init__(self, ids: _Optional[_Iterable[int]] = ...) -> None: ...
    class Entry(_message.Message):
        __slots__ = ("host", "topics")
        HOST_FIELD_NUMBER: _ClassVar[int]
        TOPICS_FIELD_NUMBER: _ClassVar[int]
        host: bytes
        topics: OverrideList.Topics
        def __init__(self, host: _Optional[bytes] = ..., topics: _Optional[_Union[OverrideList.Topics, _Mapping]] = ...) -> None: ...
    ENTRIES_FIELD_NUMBER: _ClassVar[int]
    entries: _containers.RepeatedCompositeFieldContainer[OverrideList.Entry]
    def __init__(self, entries: _Optional[_Iterable[_Union[OverrideList.Entry, _Mapping]]] = ...) -> None: ...
