"""A worker's executor in this process: loaded when it is needed, and used by one thread at once."""

import ctypes
import json
import os
import threading
import weakref
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from guide._errors import ModelFileNotValid, Unknown, UnsupportedTask, error_named
from guide._lifecycle.versions import RunOptions
from guide._local.shared_store import Snapshot
from guide._local.trial import order_after_trial
from guide._settings.model import TargetSettings
from guide._worker import session, topics
from guide._worker.loading import UNTUNED_NOTE, TryAgain, load_arguments
from guide._worker.tasks import TASKS, tasks_of
from model_cache.errors import Incomplete, Refused
from targets.executor import Executor

# Bounds the memory of a batch of any length, and lets other threads in between.
_ITEMS_PER_TURN = 256
_UNPICKLED_KEPT = 4


class Engine:
    def __init__(self, snapshot: Snapshot, settings: TargetSettings, name: str) -> None:
        self.name = name
        self.digest = snapshot.digest
        self._snapshot = snapshot
        self._settings = settings
        self._lock = threading.Lock()
        self._executor: Executor | None = None
        self._tasks: Sequence[str] = ()
        self._notes: Sequence[str] = ()
        _engines.add(self)

    def start(self) -> None:
        with self._lock:
            self._loaded()

    def notes(self) -> Sequence[str]:
        self.start()
        return self._notes

    def require(self, task: str) -> None:
        if not self._tasks:
            self.start()
        if task not in self._tasks:
            right = " or ".join(self._tasks)
            raise UnsupportedTask(f"{self.name} cannot {task}. Call {right} instead.")

    def answer(self, task: str, items: Sequence[object], **options: object) -> list[Any]:
        """One answer for each item, as the socket would carry it."""
        answers = []
        for start in range(0, len(items), _ITEMS_PER_TURN):
            with self._lock:
                encoded = self._execute(task, items[start : start + _ITEMS_PER_TURN], options)
            answers += json.loads(b"[%b]" % b",".join(encoded))
        return answers

    def __reduce__(self) -> tuple[Any, ...]:
        # What was prepared stays behind: it is proven for this machine only.
        options = self._settings.model_dump(exclude_defaults=True)
        return _unpickle, (self._snapshot, options, self.name)

    def _execute(self, task: str, items: Sequence[Any], options: dict[str, object]) -> list[bytes]:
        executor: Any = self._loaded()
        try:
            if task == "topics":
                return topics.answer(executor, items, folder=self._snapshot.folder)
            return TASKS[task].answer(executor, items, **options)
        except SystemExit:  # How a worker asks for its snapshot to be put back.
            raise Unknown("The cache was deleted during this call. Try again.") from None
        except Exception as error:
            failure = session.execution_failure(error)
            raise error_named(failure.name, failure.message) from None

    def _loaded(self) -> Executor:
        if self._executor is None or not self._snapshot.is_on_shelf:
            self._executor = None
            with as_load_errors(self.name):
                self._executor = self._load()
        return self._executor

    def _load(self) -> Executor:
        if not self._snapshot.is_on_shelf:
            self._snapshot.put_back()
        order = order_after_trial(self._snapshot, RunOptions.from_settings(self._settings))
        arguments = load_arguments(order)
        try:
            executor = session.load(**arguments)
        except (OSError, MemoryError, ImportError):
            raise
        except Exception as error:
            raise Refused(session.load_failure(error).message) from None
        self._tasks = tasks_of(executor)
        self._notes = [*executor.notes, *([] if order.prepared_folder else [UNTUNED_NOTE])]
        return executor

    def _forget_parent(self) -> None:
        """A fork copies no threads, so using the runtime's pool would hang, as would freeing it."""
        self._lock = threading.Lock()
        if self._executor is not None:
            ctypes.pythonapi.Py_IncRef(ctypes.py_object(self._executor))
            self._executor = None


@contextmanager
def as_load_errors(name: str) -> Iterator[None]:
    try:
        yield
    except (Refused, Incomplete) as error:
        raise ModelFileNotValid(f"{name} cannot be loaded: {error}") from None
    except (OSError, TryAgain) as error:
        raise Unknown(f"{name} cannot be loaded just now ({error}). Try again.") from error


_engines: weakref.WeakSet[Engine] = weakref.WeakSet()
_unpickled: dict[tuple[str, str], Engine] = {}
"""Latest last. A pool of processes unpickles a model anew for each task."""


def _unpickle(snapshot: Snapshot, options: dict[str, object], name: str) -> Engine:
    key = snapshot.digest, repr(options)
    earlier = _unpickled.pop(key, None)
    engine = earlier or Engine(snapshot, TargetSettings.model_validate(options), name)
    _unpickled[key] = engine
    for stale in list(_unpickled)[:-_UNPICKLED_KEPT]:
        _unpickled.pop(stale, None)
    return engine


def _after_fork() -> None:
    for engine in _engines:
        engine._forget_parent()


os.register_at_fork(after_in_child=_after_fork)
