"""One model under one set of options, and the worker that holds it while it is loaded."""

import asyncio
import time
from typing import Protocol

from guide._lifecycle.context import Context
from guide._lifecycle.versions import ExecutorInfo, RunOptions, Version
from guide._worker.batch_queue import Turns
from guide._worker.loading import LoadOrder, load_worker
from guide._worker.process import WorkerDied, WorkerProcess


class LoadFailed(Exception):
    """A model that was good did not load. Its target has been told, and may choose again."""


class Owner(Protocol):
    name: str

    def runner_changed(self, runner: "ServedModel") -> None: ...
    def runner_failed(self, runner: "ServedModel", error: Exception) -> None: ...
    def worker_died(self, runner: "ServedModel", death: WorkerDied) -> None: ...


class ServedModel:
    def __init__(
        self, owner: Owner, context: Context, version: Version, options: RunOptions
    ) -> None:
        self.version = version
        self.options = options
        self.profile: ExecutorInfo
        """Set by a load, or from the ledger, before any caller gets here."""
        self.worker: WorkerProcess | None = None
        self.callers = 0
        """The requests that hold this runner. It stays usable until the last has ended."""
        self.last_used = time.monotonic()
        self.turns = Turns(self._loaded_worker)
        """A turn may also end with LoadFailed."""
        self._owner = owner
        self._context = context
        self._loading: asyncio.Task[None] | None = None
        self._is_retired = False

    @property
    def is_loading(self) -> bool:
        return self._loading is not None

    @property
    def is_unused(self) -> bool:
        return not self.callers

    def hold(self) -> None:
        self.callers += 1

    def release(self) -> None:
        self.callers -= 1
        self.last_used = time.monotonic()
        if self._is_retired and not self.callers:
            self.unload()

    def retire(self) -> None:
        self._is_retired = True
        if not self.callers:
            self.unload()

    def unload(self) -> None:
        if self._loading:
            self._loading.cancel()
        if self.worker:
            self.worker.stop()
        self.worker = None
        self._owner.runner_changed(self)

    async def load(self, *, is_trial: bool) -> None:
        """Raises Refused, Incomplete, SnapshotLost or TryAgain."""
        context = self._context
        gate = context.trials if is_trial else context.loads
        async with gate.entered(lambda: context.settings.limits.max_trial_loads):
            with context.traced("Load", self._owner.name, self.version.name, trial=is_trial):
                worker, self.profile = await load_worker(await self._order(is_trial))
        worker.on_death, worker.on_timeout = self._on_death, self.unload
        self.worker = worker
        self.last_used = time.monotonic()

    def start_loading(self) -> asyncio.Task[None]:
        """Load in a task of its own, which goes on if the caller who set it off leaves."""
        if self._loading is None:
            self._loading = asyncio.create_task(self.load(is_trial=False))
            self._loading.add_done_callback(self._on_loaded)
            self._owner.runner_changed(self)
        return self._loading

    def _loaded_worker(self) -> WorkerProcess | None:
        if self.worker is None:
            self.start_loading()
        return self.worker

    async def _order(self, is_trial: bool) -> LoadOrder:
        folder, prepared_folder = await self._context.snapshots.open(self.version.digest)
        return LoadOrder(
            folder=folder,
            prepared_folder=prepared_folder,
            options=self.options,
            is_trial=is_trial,
            timeout=self._context.settings.daemon.load_timeout_seconds,
        )

    def _on_loaded(self, loading: asyncio.Task[None]) -> None:
        self._loading = None
        error = None if loading.cancelled() else loading.exception()
        if isinstance(error, Exception):
            self._owner.runner_failed(self, error)
        else:
            self._owner.runner_changed(self)
        if self.worker:
            self.turns.proceed()
        else:
            self.turns.fail(LoadFailed(error))

    def _on_death(self, death: WorkerDied) -> None:
        self.worker = None
        if self.turns.is_shared:  # The input to blame runs again alone, and counts then.
            death.is_crash = False
        self._owner.worker_died(self, death)
