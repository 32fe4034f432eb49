"""Tells which kind of model a folder holds, from its files' content, and loads it."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from targets import checkpoint, memory_image, onnx, paddle, static_embeddings, tflite, trained
from targets.errors import IncompleteModel, InvalidModel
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
    describe: Callable[[Path], dict[str, object]]
    """For `guide model inspect`: plain JSON values, read without running the model."""
    awaited: Callable[[Collection[Path]], str | None] = lambda paths: None
    """The main file that other files promise. Folders are copied in no particular order."""
    copies_in: Callable[[Path], Path] | None = None
    """Given a main file, the folder in which any other model is a copy or a part of this one."""


FAMILIES = [
    Family(  # First, since a checkpoint would claim its main file.
        "trained head",
        trained.recognise,
        lambda path, options: trained.load(path, options, load),
        trained.describe,
        copies_in=lambda path: path.parent,
    ),
    Family("TFLite", tflite.recognise, tflite.load, tflite.describe),
    Family("memory image", memory_image.recognise, memory_image.load, memory_image.describe),
    Family(  # Before checkpoints, which would claim its table.
        "static embeddings",
        static_embeddings.recognise,
        static_embeddings.load,
        static_embeddings.describe,
        copies_in=static_embeddings.root_of,
    ),
    Family(
        "Hugging Face checkpoint",
        checkpoint.recognise,
        checkpoint.load,
        checkpoint.describe,
        checkpoint.awaited,
        copies_in=checkpoint.root_of,
    ),
    Family("ONNX", onnx.recognise, onnx.load, onnx.describe),
    Family("Paddle", paddle.recognise, paddle.load, paddle.describe, paddle.awaited),
]


def fetch_needed(names: Collection[str], fetch: Callable[[str], Path]) -> None:
    """Fetch what serves of a Hugging Face repository, into one folder. Raises InvalidModel."""
    fetch = cache(fetch)  # Both families read the settings.
    if not static_embeddings.fetch_needed(names, fetch):
        checkpoint.fetch_needed(names, fetch)


def essential_files(folder: Path) -> set[str]:
    """Given some of a repository's files, those that it should be taken to have, if in doubt."""
    return static_embeddings.essential_files(folder) or checkpoint.essential_files(folder)


def load(folder: Path, options: LoadOptions) -> Executor:
    """Load the one model in a snapshot.

    Raises InvalidModel if the files are at fault. OSError and MemoryError are worth a retry.
    """
    path, family = identify(folder)
    try:
        executor = family.load(path, options)
        if options.image:
            from targets.images.card import as_stated

            executor = as_stated(executor, folder, options)
    except IncompleteModel:
        raise
    except InvalidModel as error:
        raise InvalidModel(f"{path.name}: {error}") from error
    if options.max_tokens and not executor.follows_max_tokens:
        raise InvalidModel(
            "guide.toml sets max_tokens, which applies only to a Hugging Face text model or its "
            "ONNX export. Remove it."
        )
    if options.task and options.task not in executor.capabilities:
        answers = " and ".join(name.title().replace("_", "") for name in executor.capabilities)
        raise InvalidModel(
            f'guide.toml sets task = "{options.task}", but this model can answer only {answers}. '
            "Remove it."
        )
    return executor


def identify(folder: Path) -> tuple[Path, Family]:
    """The main file of the one model in a folder, and its family. Raises InvalidModel."""
    heads = {path: _head(path) for path in sorted(folder.rglob("*")) if _is_content(path)}
    if any(trained.lacks_head(path, folder) for path in heads):
        raise IncompleteModel(f"waiting for {trained.HEAD}, to go with {trained.EMBEDDER}.")
    models = [
        (path, family)
        for path, head in heads.items()
        for family in FAMILIES
        if family.recognise(path, head)
    ]
    if not models:
        for family in FAMILIES:
            if awaited := family.awaited(heads):
                raise IncompleteModel(f"waiting for {awaited}.")
        raise InvalidModel(_why_no_model(heads))
    models = _without_copies(models)
    if len(models) > 1:
        raise InvalidModel(
            f"The folder holds {len(models)} models ({_names([path for path, _ in models])}). "
            "Keep one, or give each a folder of its own."
        )
    return models[0]


def _without_copies(models: list[tuple[Path, Family]]) -> list[tuple[Path, Family]]:
    """Copies are the same model in other formats, or from earlier in its training."""
    for path, family in sorted(models, key=lambda model: len(model[0].parts)):
        if family.copies_in:
            folder = family.copies_in(path)
            return [(path, family), *(each for each in models if folder not in each[0].parents)]
    return models


def _is_content(path: Path) -> bool:
    return path.is_file() and path.name not in _COMPANIONS and not path.name.startswith(".")


def _head(path: Path) -> bytes:
    with path.open("rb") as file:
        return file.read(_HEAD_BYTES)


def is_web_page(head: bytes) -> bool:
    return head.lstrip().lower().startswith((b"<!doctype html", b"<html"))


def _why_no_model(heads: dict[Path, bytes]) -> str:
    if not heads:
        return "The folder holds no model file. Copy the model into it."
    for path, head in heads.items():
        if is_web_page(head):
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
