"""Ask on-device models questions, through the per-user `guide` daemon or in this process.

The public API is the names in `__all__` here, in `guide.tflite` and in `guide.paddle`. Everything
else, the `targets` and `model_cache` packages included, is private and may change.
"""

from typing import TYPE_CHECKING

from guide import _name_clash
from guide._client.blocking import Client
from guide._errors import (
    Cancelled,
    DaemonUnavailable,
    EmptyOrInvalidInput,
    GuideError,
    LimitExceeded,
    ModelFileNotAvailable,
    ModelFileNotValid,
    Overloaded,
    Unknown,
    UnsupportedTask,
)
from guide._local.model import Model, load
from guide._results import (
    BatchResult,
    Category,
    ClassifyResult,
    EmbedResult,
    EntitiesResult,
    Entity,
    ImageResult,
    Outcome,
    Passage,
    RerankResult,
    RunResult,
    SplitResult,
    Status,
    Target,
    TopicsResult,
)
from guide._version import __version__

__all__ = [
    "AsyncClient",
    "BatchResult",
    "Cancelled",
    "Category",
    "ClassifyResult",
    "Client",
    "DaemonUnavailable",
    "EmbedResult",
    "EmptyOrInvalidInput",
    "EntitiesResult",
    "Entity",
    "GuideError",
    "ImageResult",
    "LimitExceeded",
    "Model",
    "ModelFileNotAvailable",
    "ModelFileNotValid",
    "Outcome",
    "Overloaded",
    "Passage",
    "RerankResult",
    "RunResult",
    "SplitResult",
    "Status",
    "Target",
    "TopicsResult",
    "Unknown",
    "UnsupportedTask",
    "__version__",
    "load",
]

_name_clash.install()

if TYPE_CHECKING:
    from guide._client.asynchronous import AsyncClient
else:

    def __getattr__(name: str) -> object:
        # asyncio would double the time that `import guide` takes.
        if name == "AsyncClient":
            from guide._client.asynchronous import AsyncClient

            return AsyncClient
        raise AttributeError(f"module 'guide' has no attribute {name!r}")
