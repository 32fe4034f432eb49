"""Embedding networks in the memory images of Android's libtextclassifier."""

from pathlib import Path

from targets.executor import Executor, LoadOptions
from targets.memory_image.container import LENGTH_BYTES, SIGNATURE


def recognise(path: Path, head: bytes) -> bool:
    # A smartselection file starts with the length of its first image.
    return head.startswith(SIGNATURE) or head.startswith(SIGNATURE, LENGTH_BYTES)


def load(path: Path, options: LoadOptions) -> Executor:
    from targets.memory_image.executor import executor_for
    from targets.memory_image.model_file import map_model

    return executor_for(map_model(path), options)


def describe(path: Path) -> dict[str, object]:
    from targets.memory_image.executor import describe_model
    from targets.memory_image.model_file import read_model

    # Not mapped, because this file is no snapshot, and a copy over it would be SIGBUS.
    return describe_model(read_model(path.read_bytes()))
