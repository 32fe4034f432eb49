"""From a path to the version in it that the daemon would serve."""

import asyncio
import tempfile
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Generic, TypeVar

from guide._errors import ModelFileNotAvailable, ModelFileNotValid, Unknown
from guide._lifecycle.policy import Situation, objection_to
from guide._lifecycle.snapshots import as_load_errors
from guide._lifecycle.versions import Origin, Version, version_of
from guide._local.shared_store import Snapshot, take
from guide._settings.model import Settings
from guide._worker.opening import ExecutorInfo, RunOptions, open_model
from model_cache.delivery import Delivery
from model_cache.drop_folder import versions_at

Model = TypeVar("Model")


@dataclass(frozen=True)
class Opened(Generic[Model]):
    delivery: Delivery
    version: Version
    model: Model
    passed_over: list[str]
    """Why each better version did not do."""


def open_best(
    deliveries: Sequence[Delivery],
    start: Callable[[Snapshot, str], Model],
    settings: Settings,
    target: str | None = None,
    *,
    store: Path | None = None,
    verdict: str = "cannot be loaded",
) -> Opened[Model]:
    """The first that the settings allow and `start` takes. If none does, the first one's error.

    `start` is given a snapshot and its delivery's name, and raises as `open_model` does.
    """
    rules = Situation(settings=settings.for_target(target))
    passed_over: list[str] = []
    for delivery in deliveries:
        name, snapshot = str(delivery.path), None
        try:
            with failures_of(name, verdict):
                snapshot, info = take(delivery, settings.limits.delivery, store)
                version = version_of(delivery, info, Origin.USER, target)
                if objection := objection_to(version, rules):
                    raise ModelFileNotValid(objection.reason)
                return Opened(delivery, version, start(snapshot, name), passed_over)
        except ModelFileNotValid as refusal:
            passed_over.append(refusal.message)
            if snapshot:
                snapshot.discard()
    raise ModelFileNotValid(passed_over[0])


def check_model(path: Path, settings: Settings, target: str | None) -> Opened[ExecutorInfo]:
    """The daemon's whole trial, with no lasting effect."""
    options = RunOptions.from_settings(settings.for_target(target))

    def try_untuned(snapshot: Snapshot, name: str) -> ExecutorInfo:
        # Tuning never decides whether a model is accepted.
        return try_out(snapshot.folder, None, options, settings.daemon.load_timeout_seconds)

    deliveries = versions_at(path, settings.limits.max_delivery_files)
    with tempfile.TemporaryDirectory(prefix="guide-") as store:
        return open_best(
            deliveries, try_untuned, settings, target, store=Path(store), verdict="would be refused"
        )


def best_delivery(
    path: Path, settings: Settings, target: str | None, notify: Callable[[str], None]
) -> Delivery:
    """Which of a path's versions is meant. `notify` is told why each better one is not.

    If none is good it is the first, since a model that fails may be just the one to look into.
    """
    first, *others = versions_at(path, settings.limits.max_delivery_files)
    with suppress(ModelFileNotValid):
        if others:
            best = check_model(path, settings, target)
            for reason in best.passed_over:
                notify(reason)
            return best.delivery
    return first


def try_out(
    folder: Path, prepared_folder: Path | None, options: RunOptions, timeout: float
) -> ExecutorInfo:
    """A trial in a worker that is not kept."""

    async def trial() -> ExecutorInfo:
        worker, info = await open_model(
            folder, prepared_folder, options, trial=True, timeout=timeout
        )
        await worker.stop_and_wait()
        return info

    # The caller's thread may be running an event loop, as a notebook's is.
    thread = ThreadPoolExecutor(1)
    try:
        return thread.submit(asyncio.run, trial()).result()
    finally:
        thread.shutdown(wait=False)  # Ctrl-C should not have to wait.


@contextmanager
def failures_of(name: str, verdict: str = "cannot be loaded") -> Iterator[None]:
    """Says whose failure to load it is. Outside the daemon, no missing file is waited for."""
    try:
        with as_load_errors():
            yield
    except (ModelFileNotValid, ModelFileNotAvailable) as error:
        raise ModelFileNotValid(f"{name} {verdict}: {error.message}") from None
    except Unknown as error:
        raise Unknown(f"{name} cannot be loaded just now ({error.message}). Try again.") from error
