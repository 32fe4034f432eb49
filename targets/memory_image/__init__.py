"""Embedding networks in the memory images of Android's libtextclassifier."""

from pathlib import Path
from typing import TYPE_CHECKING

from targets.memory_image.container import LENGTH_BYTES
from targets.memory_image.schema import SIGNATURE

if TYPE_CHECKING:
    from targets.executor import Executor, LoadOptions


def recognise(path: Path, head: bytes) -> bool:
    # A smartselection file starts with the length of its first image.
    return head.startswith(SIGNATURE) or head.startswith(SIGNATURE, LENGTH_BYTES)


def load(path: Path, options: "LoadOptions") -> "Executor":
    from targets.memory_image.executor import executor_for
    from targets.memory_image.reader import map_model

    return executor_for(map_model(path), options)


def describe(path: Path) -> dict[str, object]:
    from targets.memory_image.description import describe_model
    from targets.memory_image.reader import read_model

    # Not mapped, because this file is no snapshot, and a copy over it would be SIGBUS.
    return describe_model(read_model(path.read_bytes()))
