"""Finds the files of the model that a subject names. It changes nothing of the daemon's."""

from contextlib import closing, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from guide._client import calls
from guide._client.channel import Channel
from guide._errors import ModelFileNotAvailable, UnsupportedTask
from guide._evaluation.subjects import SERVING, Subject
from guide._lifecycle import built_in
from guide._lifecycle.versions import Origin
from guide._paths import Paths
from model_cache.delivery import Delivery, look_at
from model_cache.drop_folder import DropFolder
from model_cache.store import find_snapshot
from targets.names import canonical_name

_LEAST_DIGEST_DIGITS = 6


@dataclass(frozen=True)
class Source:
    delivery: Delivery
    version: str | None = None
    """Its name, where the files alone do not say."""


def locate(subject: Subject, paths: Paths, max_files: int) -> Source:
    if subject.path is not None:
        return Source(look_at(subject.path, max_files=max_files))
    assert subject.target is not None
    target, wanted = canonical_name(subject.target), subject.version
    if wanted == SERVING:
        folder, version = serving_snapshot(subject.target, paths)
        return Source(look_at(folder, max_files=max_files), version)

    delivered = _delivered(target, paths, max_files)
    if wanted in delivered:  # If it was outranked, it has no snapshot.
        return Source(delivered[wanted])

    with closing(Channel(paths)) as channel:
        history = channel.call(calls.control("GetHistory", target=subject.target))["history"]
    entry = next((entry for entry in history if _goes_by(entry, wanted)), None)
    if entry is None:
        names = dict.fromkeys([*delivered, *(entry["version"] for entry in history)])
        advice = f"Choose from: {', '.join(names)}." if names else "Deliver one with `guide add`."
        raise ModelFileNotAvailable(f"{target} has no version {wanted}. {advice}")
    folder = _snapshot(target, entry["version"], entry["digest"], paths)
    return Source(look_at(folder, max_files=max_files), entry["version"])


def serving_snapshot(spelling: str, paths: Paths) -> tuple[Path, str]:
    """The folder of the model that serves, which is only to be read, and its version."""
    with closing(Channel(paths)) as channel:
        # An empty call waits for a first delivery, and says why if nothing serves.
        with suppress(UnsupportedTask):
            channel.call(calls.classify_batch(spelling, [], None, None))
        targets = channel.call(calls.get_status()).targets
    name = canonical_name(spelling)
    for target in targets:
        if target.name == name and target.version and target.digest:
            return _snapshot(name, target.version, target.digest, paths), target.version
    raise ModelFileNotAvailable(f"No model serves {name}. `guide status` says why.")


def _delivered(target: str, paths: Paths, max_files: int) -> dict[str, Delivery]:
    """The deliveries that can be named without the daemon."""

    def within(root: Path) -> list[Delivery]:
        found = DropFolder(root, canonical_name).scan(max_files) if root.is_dir() else {}
        return found.get(target, [])

    named = {
        str(delivery.number): delivery
        for root in reversed((paths.models, *paths.system_models))
        for delivery in within(root)
        if delivery.number is not None
    }
    if shipped := within(built_in.FOLDER):
        named[Origin.BUILT_IN.value] = shipped[0]
    return named


def _snapshot(target: str, version: str, digest: str, paths: Paths) -> Path:
    if folder := find_snapshot(paths.cache, paths.state, digest):
        return folder
    raise ModelFileNotAvailable(
        f"Version {version} of {target} has left the cache. Give its path instead."
    )


def _goes_by(entry: dict[str, Any], wanted: str) -> bool:
    is_digest = len(wanted) >= _LEAST_DIGEST_DIGITS and entry["digest"].startswith(wanted)
    return bool(is_digest or entry["version"] == wanted)
