"""Chrome's `model-info.pb`, and the models that it has downloaded. Nothing else of its is read."""

import os
import re
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from model_cache.errors import Refused

MODEL_INFO = "model-info.pb"
_DEFAULT_LIFETIME_SECONDS = 30 * 24 * 3600
STORE = "optimization_guide_model_store"
_COMPONENTS = "OptGuidePredictionModels"
_MODEL_FOLDERS = {STORE: "*/*/*", _COMPONENTS: "*/*"}
"""Each store's layout: a number, a hash and a random name, or a target's name and a version."""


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
    target: str
    """Its number, or failing that the name of its component's folder."""
    version: int
    """-1 if its `model-info.pb` cannot be read."""
    downloaded_at: float
    folder: Path


def stores_in(user_data: Path) -> list[Path]:
    return [user_data / name for name in _MODEL_FOLDERS if os.path.isdir(user_data / name)]


def stores_near(folder: Path) -> list[Path]:
    """Given a store, the browser's user data folder or a profile in that."""
    if folder.name in _MODEL_FOLDERS:
        return [folder]
    return stores_in(folder) or stores_in(folder.parent)


def models_in(stores: Iterable[Path]) -> list[StoredModel]:
    """In the order of their targets' numbers, and each target's newest first.

    Replaced versions linger in a store. The browser's `Local State` says which is live, but it
    also holds much that is none of our business.
    """
    models = [
        model
        for store in dict.fromkeys(stores)
        for info in store.glob(f"{_MODEL_FOLDERS[store.name]}/{MODEL_INFO}")
        if (model := _stored_model(store, info.parent))
    ]
    return sorted(models, key=lambda m: (len(m.target), m.target, -m.version, -m.downloaded_at))


def _stored_model(store: Path, folder: Path) -> StoredModel | None:
    target = folder.relative_to(store).parts[0]
    if store.name == STORE and not target.isdecimal():
        return None
    try:
        downloaded_at = (folder / MODEL_INFO).stat().st_mtime
        info = read_model_info(folder)
    except FileNotFoundError:  # The browser has just replaced it.
        return None
    except (Refused, OSError):
        return StoredModel(target, -1, 0, folder)
    if store.name == _COMPONENTS and info.target_number:
        target = str(info.target_number)
    return StoredModel(target, info.version or 0, downloaded_at, folder)
