"""Finds the models that Chrome and its relatives have downloaded. Reads nothing else of theirs."""

import os
import sys
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from model_cache.errors import Refused
from model_cache.model_info import MODEL_INFO, read_model_info

STORE = "optimization_guide_model_store"

_LINUX_BROWSERS = ("google-chrome", "chromium", "microsoft-edge", "BraveSoftware/Brave-Browser")
_MACOS_BROWSERS = ("Google/Chrome", "Chromium", "Microsoft Edge", "BraveSoftware/Brave-Browser")


class StoredModel(NamedTuple):
    version: int
    downloaded_at: float
    folder: Path


def usual_stores() -> list[Path]:
    if sys.platform == "darwin":
        base, browsers = Path.home() / "Library/Application Support", _MACOS_BROWSERS
    else:
        base = Path(os.environ.get("XDG_CONFIG_HOME") or Path.home() / ".config")
        browsers = _LINUX_BROWSERS
    return [store for browser in browsers if (store := base / browser / STORE).is_dir()]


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
