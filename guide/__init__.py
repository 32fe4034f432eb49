"""Ask on-device models questions, through the per-user `guide` daemon or in this process.

The public API is the names in `__all__` here, in `guide.tflite` and in `guide.paddle`. Everything
else, the `targets` and `model_cache` packages included, is private and may change.
"""

from importlib import import_module
from typing import TYPE_CHECKING

from guide import _name_clash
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
    from guide._client.blocking import Client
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
else:
    # Imported when first asked for, since every worker and command imports this package too.
    _HOMES = {
        "AsyncClient": "guide._client.asynchronous",
        "Client": "guide._client.blocking",
        "Model": "guide._local.model",
        "load": "guide._local.model",
    }

    def __getattr__(name: str) -> object:
        if name not in __all__:
            raise AttributeError(f"module 'guide' has no attribute {name!r}")
        import_module("guide._tasks")  # First, so that two threads take import locks in one order.
        globals()[name] = getattr(import_module(_HOMES.get(name, "guide._results")), name)
        return globals()[name]

    def __dir__() -> list[str]:
        return sorted({*globals(), *__all__})
