"""Chrome's `model-info.pb`, and the models that it has downloaded. Nothing else of its is read."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from model_cache.errors import Refused

MODEL_INFO = "model-info.pb"
_DEFAULT_LIFETIME_SECONDS = 30 * 24 * 3600
STORE = "optimization_guide_model_store"


@dataclass(frozen=True)
class ModelInfo:
    target_number: int | None = None
    version: int | None = None
    additional_files: tuple[str, ...] = ()
    lifetime_seconds: int | None = None
    """How long after delivery Chrome would discard the model. None is never."""


def read_model_info(folder: Path) -> ModelInfo:
    """What the folder's `model-info.pb` says, which is nothing if it has none."""
    path = folder / MODEL_INFO
    if not path.is_file():
        return ModelInfo()

    from google.protobuf.message import DecodeError

    from model_cache.protos import chrome_pb2

    try:
        info = chrome_pb2.ModelInfo.FromString(path.read_bytes())
    except DecodeError:
        info = chrome_pb2.ModelInfo()
    if not (info.HasField("optimization_target") or info.HasField("version")):
        raise Refused(f"{MODEL_INFO} is cut short or damaged. Copy it again, or leave it out.")

    lifetime = info.valid_duration.seconds or _DEFAULT_LIFETIME_SECONDS
    return ModelInfo(
        target_number=info.optimization_target or None,
        version=info.version if info.HasField("version") else None,
        additional_files=tuple(_base_name(file.file_path) for file in info.additional_files),
        lifetime_seconds=None if info.keep_beyond_valid_duration else lifetime,
    )


def _base_name(path: bytes) -> str:
    # Up to version 127, Chrome stored the absolute path on whichever system it ran on.
    return re.split(r"[/\\]", path.decode(errors="replace"))[-1]


class StoredModel(NamedTuple):
    version: int
    downloaded_at: float
    folder: Path


def stores_near(folder: Path) -> list[Path]:
    """The store, given itself, the browser's user data folder or a profile in that."""
    places = [folder] if folder.name == STORE else [folder / STORE, folder.parent / STORE]
    return [place for place in places if place.is_dir()][:1]


def newest_models(stores: Iterable[Path]) -> dict[int, StoredModel]:
    """The highest version of each target, by target number.

    Replaced versions linger in a store. The browser's `Local State` says which is live, but it
    also holds much that is none of our business.
    """
    models = []
    for store in stores:
        for info in store.glob(f"*/*/*/{MODEL_INFO}"):
            number = info.relative_to(store).parts[0]
            if number.isdecimal():
                model = StoredModel(_version_in(info.parent), info.stat().st_mtime, info.parent)
                models.append((int(number), model))
    return dict(sorted(models))


def _version_in(folder: Path) -> int:
    try:
        return read_model_info(folder).version or 0
    except Refused:
        return -1
