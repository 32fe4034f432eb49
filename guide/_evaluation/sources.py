"""Finds the files of the model that a subject names. It changes nothing of the daemon's."""

from contextlib import closing, suppress
from dataclasses import dataclass
from typing import Any

from guide._client import calls
from guide._client.channel import Channel
from guide._errors import ModelFileNotAvailable, UnsupportedTask
from guide._evaluation.subjects import SERVING, Subject
from guide._paths import Paths
from model_cache.delivery import Delivery, look_at
from model_cache.drop_folder import DropFolder
from model_cache.store import FORMAT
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

    delivered = {
        str(delivery.number): delivery
        for root in reversed((paths.models, *paths.system_models))
        if wanted != SERVING and root.is_dir()
        for delivery in DropFolder(root, canonical_name).scan(max_files).get(target, [])
        if delivery.number is not None
    }
    if wanted in delivered:  # If it was outranked, it has no snapshot.
        return Source(delivered[wanted])

    history = _history(subject.target, paths, must_serve=wanted == SERVING)
    entry = next((entry for entry in history if _goes_by(entry, wanted)), None)
    if entry is None:
        names = dict.fromkeys([*delivered, *(entry["version"] for entry in history)])
        advice = f"Choose from: {', '.join(names)}." if names else "Deliver one with `guide add`."
        raise ModelFileNotAvailable(f"{target} has no version {wanted}. {advice}")
    for root in (paths.cache, paths.state):
        if (snapshot := root / FORMAT / "snapshots" / entry["digest"]).is_dir():
            return Source(look_at(snapshot, max_files=max_files), entry["version"])
    raise ModelFileNotAvailable(
        f"Version {entry['version']} of {target} has left the cache. Give its path instead."
    )


def _history(target: str, paths: Paths, *, must_serve: bool) -> list[dict[str, Any]]:
    with closing(Channel(paths)) as channel:
        if must_serve:
            # An empty call waits for a first delivery, and says why if nothing serves.
            with suppress(UnsupportedTask):
                channel.call(calls.classify_batch(target, [], None, None))
        return list(channel.call(calls.control("GetHistory", target=target))["history"])


def _goes_by(entry: dict[str, Any], wanted: str) -> bool:
    if wanted == SERVING:
        return SERVING in entry["marks"]
    is_digest = len(wanted) >= _LEAST_DIGEST_DIGITS and entry["digest"].startswith(wanted)
    return bool(is_digest or entry["version"] == wanted)
