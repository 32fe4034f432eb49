"""Embedding networks of Android's libtextclassifier: memory images, and their successor."""

from pathlib import Path
from typing import TYPE_CHECKING

from targets.executor import Executor, LoadOptions
from targets.memory_image.container import LENGTH_BYTES, SIGNATURE

if TYPE_CHECKING:
    from targets.memory_image.model_file import ImageModel


def recognise(path: Path, head: bytes) -> bool:
    # A smartselection file starts with the length of its first image.
    is_image = head.startswith(SIGNATURE) or head.startswith(SIGNATURE, LENGTH_BYTES)
    return is_image or _is_flatbuffer(head)


def load(path: Path, options: LoadOptions) -> Executor:
    from targets.memory_image.executor import executor_for
    from targets.memory_image.model_file import map_model

    return executor_for(map_model(path, _read), options)


def describe(path: Path) -> dict[str, object]:
    from targets.memory_image.executor import describe_model

    # Not mapped, because this file is no snapshot, and a copy over it would be SIGBUS.
    return describe_model(_read(path.read_bytes()))


def _is_flatbuffer(content: memoryview | bytes) -> bool:
    return content[4:8] == b"SM00"


def _read(content: memoryview | bytes) -> "ImageModel":
    from targets.memory_image import flatbuffer_model, model_file

    read = flatbuffer_model.read_model if _is_flatbuffer(content) else model_file.read_model
    return read(content)
