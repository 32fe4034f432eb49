"""The snapshot store as the event loop uses it: off the loop, and with bounded concurrency."""

import asyncio
from collections.abc import Callable, Set
from functools import partial
from pathlib import Path
from typing import TypeVar

from guide._worker.loading import TryAgain
from guide._worker.subprocesses import in_subprocess
from model_cache.delivery import Delivery
from model_cache.intake import Contents, take_in
from model_cache.limits import DeliveryLimits
from model_cache.store import SnapshotStore

Result = TypeVar("Result")

_SIMULTANEOUS_READS = 2


class Snapshots:
    def __init__(self, store: SnapshotStore) -> None:
        self.store = store
        self._reads = asyncio.Semaphore(_SIMULTANEOUS_READS)
        self._reads_under_way = 0
        self._collecting = asyncio.Lock()

    async def add(self, delivery: Delivery, limits: DeliveryLimits) -> Contents:
        """Raises Refused, Incomplete, StillChanging or TryAgain."""
        fill = partial(in_subprocess(take_in), delivery, limits=limits)
        await self._reads.acquire()
        self._reads_under_way += 1
        # A thread cannot be cancelled, so it holds its place until it has really finished.
        adding = asyncio.create_task(self._off_loop(lambda: self.store.add(fill)))
        adding.add_done_callback(self._end_read)
        return await asyncio.shield(adding)

    async def open(self, digest: str) -> tuple[Path, Path | None]:
        """A snapshot's folder and its prepared folder. Raises SnapshotLost or TryAgain."""
        store = self.store
        return await self._off_loop(lambda: (store.open(digest), store.prepared_folder(digest)))

    async def keep(self, digest: str) -> None:
        await self._off_loop(lambda: self.store.keep(digest))

    async def collect_garbage(
        self, in_use: Callable[[], tuple[Set[str], Set[str]]], max_bytes: int
    ) -> bool:
        """`in_use` gives the needed digests and the useful ones. False if it must be later."""
        async with self._collecting:
            if self._reads_under_way:  # Their digests are not known yet.
                return False
            needed, useful = in_use()
            await asyncio.to_thread(
                self.store.collect_garbage, needed=needed, useful=useful, max_bytes=max_bytes
            )
            return True

    def _end_read(self, adding: asyncio.Task[Contents]) -> None:
        self._reads_under_way -= 1
        self._reads.release()
        if not adding.cancelled():
            adding.exception()  # Its caller may have left, which is no cause for a warning.

    async def _off_loop(self, work: Callable[[], Result]) -> Result:
        async with self._collecting:
            pass  # A collection that began earlier does not know what this work needs.
        try:
            return await asyncio.to_thread(work)
        except OSError as error:
            raise TryAgain(error.strerror or str(error)) from None
        except MemoryError:
            raise TryAgain("out of memory") from None
