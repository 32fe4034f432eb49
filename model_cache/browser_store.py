"""Finds the models that Chrome and its relatives have downloaded. Reads nothing else of theirs."""

from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from model_cache.errors import Refused
from model_cache.model_info import MODEL_INFO, read_model_info

STORE = "optimization_guide_model_store"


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
