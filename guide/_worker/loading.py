"""Starts a worker on a snapshot, and tells a bad model from a bad moment."""

import json
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

from guide import _posix
from guide._lifecycle.versions import ExecutorInfo, RunOptions
from guide._settings.toml_file import TomlError, read_card
from guide._worker import wire
from guide._worker.process import WorkerDied, WorkerProcess, WorkerTimedOut
from model_cache.delivery import stamp_at
from model_cache.errors import Incomplete, Refused

UNTUNED_NOTE = "Tuning or a delegate crashed the runtime, so the model runs as delivered."


class TryAgain(Exception):
    """The machine's trouble, such as a full disk or too little memory. Never the model's."""


class _Crashed(Refused):
    pass


@dataclass(frozen=True, kw_only=True)
class LoadOrder:
    folder: Path
    prepared_folder: Path | None
    options: RunOptions
    is_trial: bool
    """Whether the model must also pass its probes and checks."""
    timeout: float


async def load_worker(order: LoadOrder) -> tuple[WorkerProcess, ExecutorInfo]:
    """Raises Refused, Incomplete or TryAgain."""
    prepared = order.prepared_folder
    if prepared is None:
        return await _load(order)

    before = stamp_at(prepared)
    try:
        worker, profile = await _load(order)
    except _Crashed:
        worker, profile = await _load(replace(order, prepared_folder=None))
        return worker, replace(profile, notes=(*profile.notes, UNTUNED_NOTE))
    if stamp_at(prepared) == before:
        return worker, profile
    # Preparing takes more memory than serving, and only a new process gives it back.
    worker.stop()
    return await _load(replace(order, is_trial=False))


async def try_out(order: LoadOrder) -> ExecutorInfo:
    """Load in a worker that is not kept. Raises as `load_worker` does."""
    worker, profile = await load_worker(order)
    await worker.stop_and_wait()
    return profile


async def _load(order: LoadOrder) -> tuple[WorkerProcess, ExecutorInfo]:
    try:
        request = wire.encode_request(wire.LOAD, [], load_arguments(order))
        worker = await WorkerProcess.start()
    except OSError as error:
        raise TryAgain(error.strerror) from None
    try:
        (description,) = await worker.ask(request, order.timeout)
    except BaseException as error:
        worker.stop()
        raise _diagnose(error, order) from None
    fields = json.loads(description)
    return worker, ExecutorInfo(**fields | {key: tuple(fields[key]) for key in ("tasks", "notes")})


def load_arguments(order: LoadOrder) -> dict[str, Any]:
    """For the worker's `load`. Raises Refused."""
    try:
        card = read_card(order.folder)
    except TomlError as error:
        raise Refused(str(error)) from None
    options = {
        "folder": str(order.folder),
        "prepared_folder": order.prepared_folder and str(order.prepared_folder),
        "is_trial": order.is_trial,
        "checks": [(check.text, check.label) for check in card.check],
        "labels": card.labels,
        "usable_cpus": _posix.usable_cpus(),
    }
    return options | asdict(order.options)


def _diagnose(error: BaseException, order: LoadOrder) -> BaseException:
    match error:
        case wire.Failure(name=wire.TRY_AGAIN):
            return TryAgain(error.message)
        case wire.Failure(name=wire.INCOMPLETE):
            return Incomplete(error.message)
        case wire.Failure():
            return Refused(error.message)
        case WorkerDied(is_crash=True):
            return _Crashed(f"it crashed the runtime ({error}). Copy or export it again.")
        case WorkerDied():
            return TryAgain(f"its worker was ended: {error}")
        case WorkerTimedOut():
            return Refused(
                f"it did not load within {order.timeout:g} s. "
                "If it is only large, raise daemon.load_timeout_seconds."
            )
    return error
