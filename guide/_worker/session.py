"""A worker's life: one load, and then answers until the daemon hangs up."""

import json
import os
import socket
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any

from guide._faults import describe_fault
from guide._worker import classify, topics, wire
from guide._worker.tasks import TASKS, tasks_of
from targets import families
from targets.errors import IncompleteModel, InvalidInput, InvalidModel
from targets.executor import Executor, LoadOptions

_USUAL_REQUEST_BYTES = 1 << 16


def serve(daemon: socket.socket) -> None:
    requests = _requests(daemon)
    _, _, order = next(requests)
    try:
        executor = load(**order)
    except Exception as error:
        daemon.sendall(wire.encode_failure(load_failure(error)))
        return
    # Standard error explains a crash at load. From here on it could only give away inputs.
    os.dup2(os.open(os.devnull, os.O_WRONLY), 2)
    daemon.sendall(wire.encode_answers([_describe(executor)]))

    answerers = {name: task.answer for name, task in TASKS.items()}
    answerers["topics"] = partial(topics.answer, folder=Path(order["folder"]))
    for task, items, options in requests:
        try:
            reply = wire.encode_answers(answerers[task](executor, items, **options))
        except Exception as error:
            reply = wire.encode_failure(execution_failure(error))
        daemon.sendall(reply)


def _requests(daemon: socket.socket) -> Iterator[tuple[str, list[Any], dict[str, Any]]]:
    """The daemon sends no request until the one before has been answered."""
    while message := daemon.recv(_USUAL_REQUEST_BYTES):
        if not wire.is_whole(message):
            message = _with_rest(daemon, bytearray(message))
        yield wire.decode_request(message)


def _with_rest(daemon: socket.socket, message: bytearray) -> bytes:
    while not wire.is_whole(message):
        if not (more := daemon.recv(1 << 20)):
            raise EOFError
        message += more
    return bytes(message)


def load(
    *,
    folder: str,
    prepared_folder: str | None,
    is_trial: bool,
    checks: Sequence[tuple[str, str]],
    **options: Any,
) -> Executor:
    prepared = Path(prepared_folder) if prepared_folder else None
    executor = families.load(Path(folder), LoadOptions(prepared_folder=prepared, **options))
    if is_trial:
        for task in tasks_of(executor):
            TASKS[task].probe(executor)
    if is_trial and checks:
        if "classify" not in executor.capabilities:
            raise InvalidModel("guide.toml has checks, but this is no classifier. Remove them.")
        classify.run_checks(executor, checks)
    return executor


def _describe(executor: Executor) -> bytes:
    profile = {
        "executor": executor.name,
        "tasks": tasks_of(executor),
        "num_threads": executor.num_threads,
        "delegate": executor.delegate,
        "notes": list(executor.notes),
    }
    return json.dumps(profile).encode()


def load_failure(error: Exception) -> wire.Failure:
    if isinstance(error, IncompleteModel):
        return wire.Failure(wire.INCOMPLETE, str(error))
    if isinstance(error, InvalidModel):
        return wire.Failure("ModelFileNotValid", str(error))
    if isinstance(error, OSError | MemoryError | ImportError):
        return wire.Failure(wire.TRY_AGAIN, str(error) or "out of memory")
    return wire.Failure(
        "ModelFileNotValid",
        f"it could not be loaded ({type(error).__name__}: {error}). Copy or export it again.",
    )


def execution_failure(error: Exception) -> wire.Failure:
    if isinstance(error, wire.Failure):
        return error
    if isinstance(error, InvalidInput):
        return wire.Failure("EmptyOrInvalidInput", str(error))
    fault = describe_fault(error).partition(" < ")[0]
    return wire.Failure(
        "Unknown", f"The model failed on this input, with {fault}. Report it to its publisher."
    )
