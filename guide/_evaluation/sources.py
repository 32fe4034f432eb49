"""Finds the files of the model that a subject names. It changes nothing of the daemon's."""

from collections.abc import Callable
from contextlib import closing, suppress
from pathlib import Path
from typing import Any

from guide._client import calls
from guide._client.channel import Channel
from guide._errors import ModelFileNotAvailable, UnsupportedTask
from guide._evaluation.subjects import SERVING, Subject
from guide._lifecycle.versions import LEAST_TYPED_DIGITS, Origin
from guide._local.opening import best_delivery
from guide._paths import BUILT_IN_MODELS, Paths
from guide._settings.model import Settings
from guide._tasks.classify import ClassifyBatch
from model_cache.delivery import Delivery, look_at
from model_cache.drop_folder import DropFolder, best_first
from model_cache.store import find_snapshot
from targets.names import canonical_name


def locate(
    subject: Subject, paths: Paths, settings: Settings, notify: Callable[[str], None]
) -> tuple[Delivery, str | None]:
    """The files, and the version's name where they alone do not say it."""
    max_files = settings.limits.max_delivery_files
    if subject.path is not None:
        return best_delivery(subject.path, settings, subject.target_name, notify), None
    assert subject.target is not None
    target, wanted = canonical_name(subject.target), subject.version
    if wanted == SERVING:
        folder, version = serving_snapshot(subject.target, paths)
        return look_at(folder, max_files=max_files), version

    delivered = _delivered(target, paths, max_files)
    if wanted in delivered:  # If it was outranked, it has no snapshot.
        return delivered[wanted], None

    with closing(Channel(paths)) as channel:
        history = channel.call(calls.control("GetHistory", target=subject.target))["history"]
    entry = next((entry for entry in history if _goes_by(entry, wanted)), None)
    if entry is None:
        names = dict.fromkeys([*delivered, *(entry["version"] for entry in history)])
        advice = f"Choose from: {', '.join(names)}." if names else "Deliver one with `guide add`."
        raise ModelFileNotAvailable(f"{target} has no version {wanted}. {advice}")
    folder = _snapshot(target, entry["version"], entry["digest"], paths)
    return look_at(folder, max_files=max_files), entry["version"]


def serving_snapshot(spelling: str, paths: Paths) -> tuple[Path, str]:
    """The folder of the model that serves, which is only to be read, and its version."""
    with closing(Channel(paths)) as channel:
        # An empty call waits for a first delivery, and says why if nothing serves.
        with suppress(UnsupportedTask):
            channel.call(calls.ask(ClassifyBatch(spelling, [])))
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
        for delivery in reversed(best_first(within(root)))
        if delivery.number is not None
    }
    if shipped := within(BUILT_IN_MODELS):
        named[Origin.BUILT_IN.value] = shipped[0]
    return named


def _snapshot(target: str, version: str, digest: str, paths: Paths) -> Path:
    if folder := find_snapshot(paths.cache, paths.state, digest):
        return folder
    raise ModelFileNotAvailable(
        f"Version {version} of {target} has left the cache. Give its path instead."
    )


def _goes_by(entry: dict[str, Any], wanted: str) -> bool:
    is_digest = len(wanted) >= LEAST_TYPED_DIGITS and entry["digest"].startswith(wanted)
    return bool(is_digest or entry["version"] == wanted)
