"""Tells which kind of model a folder holds, from its files' content, and loads it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

from targets import tflite
from targets.errors import InvalidModel
from targets.executor import Executor, LoadOptions

_HEAD_BYTES = 256
_MOST_NAMES_LISTED = 5
_COMPANIONS = {"model-info.pb", "guide.toml", "VERSION.txt", "SHA256SUMS", "manifest.json"}


@dataclass(frozen=True)
class Family:
    """A kind of model. Only `load` may import a runtime."""

    name: str
    recognise: Callable[[Path, bytes], bool]
    """Whether a file, given its first bytes, is the main file of such a model."""
    load: Callable[[Path, LoadOptions], Executor]


FAMILIES = [
    Family("TFLite", tflite.recognise, tflite.load),
]


def load(folder: Path, options: LoadOptions) -> Executor:
    """Load the one model in a snapshot.

    Raises InvalidModel if the files are at fault. OSError and MemoryError are worth a retry.
    """
    heads = {path: _head(path) for path in sorted(folder.rglob("*")) if _is_content(path)}
    models = [
        (path, family)
        for path, head in heads.items()
        for family in FAMILIES
        if family.recognise(path, head)
    ]
    if not models:
        raise InvalidModel(_why_no_model(heads))
    if len(models) > 1:
        raise InvalidModel(
            f"The folder holds {len(models)} models ({_names([path for path, _ in models])}). "
            "Keep one, or give each a folder of its own."
        )
    path, family = models[0]
    try:
        return family.load(path, options)
    except InvalidModel as error:
        raise InvalidModel(f"{path.name}: {error}") from error


def _is_content(path: Path) -> bool:
    return path.is_file() and path.name not in _COMPANIONS and not path.name.startswith(".")


def _head(path: Path) -> bytes:
    with path.open("rb") as file:
        return file.read(_HEAD_BYTES)


def _why_no_model(heads: dict[Path, bytes]) -> str:
    if not heads:
        return "The folder holds no model file. Copy the model into it."
    for path, head in heads.items():
        if head.startswith(b"version https://git-lfs"):
            return f"{path.name} is a Git LFS pointer. Run `git lfs pull` and copy it again."
        if head.lstrip().lower().startswith((b"<!doctype html", b"<html")):
            return f"{path.name} is a web page, not a model. Download the raw file instead."
    if empty := [path for path, head in heads.items() if not head]:
        return f"{empty[0].name} is empty. Copy it again."
    formats = ", ".join(family.name for family in FAMILIES)
    return (
        f"{_names(list(heads))}: not a model in a known format ({formats}). "
        "Check that the right file was copied, and all of it."
    )


def _names(paths: Sequence[Path]) -> str:
    listed = ", ".join(path.name for path in paths[:_MOST_NAMES_LISTED])
    return f"{listed}, ..." if len(paths) > _MOST_NAMES_LISTED else listed
