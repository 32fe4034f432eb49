"""The snapshot store as the event loop uses it: off the loop, and with bounded concurrency."""

import asyncio
from collections.abc import Callable, Iterator, Set
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import TypeVar

from guide._errors import ModelFileNotAvailable, ModelFileNotValid, Unknown
from guide._worker.subprocesses import in_subprocess
from model_cache.delivery import Delivery, DeliveryLimits
from model_cache.errors import Incomplete, Refused
from model_cache.intake import SnapshotInfo, take_in
from model_cache.store import SnapshotStore

Result = TypeVar("Result")

_SIMULTANEOUS_READS = 2


@contextmanager
def as_load_errors() -> Iterator[None]:
    """Has a snapshot that cannot be made fail as a model that cannot be opened does."""
    try:
        yield
    except Refused as error:
        raise ModelFileNotValid(str(error)) from None
    except Incomplete as error:
        raise ModelFileNotAvailable(str(error)) from None
    except OSError as error:
        raise Unknown(error.strerror or str(error)) from error
    except MemoryError:
        raise Unknown("out of memory") from None


class Snapshots:
    """Its failures are those of `open_model`."""

    def __init__(self, store: SnapshotStore) -> None:
        self.store = store
        self._reads = asyncio.Semaphore(_SIMULTANEOUS_READS)
        self._reads_under_way = 0
        self._collecting = asyncio.Lock()

    async def add(self, delivery: Delivery, limits: DeliveryLimits) -> SnapshotInfo:
        """May also raise StillChanging."""
        fill = partial(in_subprocess(take_in), delivery, limits=limits)
        await self._reads.acquire()
        self._reads_under_way += 1
        # A thread cannot be cancelled, so it holds its place until it has really finished.
        adding = asyncio.create_task(self._off_loop(lambda: self.store.add(fill)))
        adding.add_done_callback(self._end_read)
        return await asyncio.shield(adding)

    async def open(self, digest: str) -> tuple[Path, Path | None]:
        """A snapshot's folder and its prepared folder. May also raise SnapshotLost."""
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

    def _end_read(self, adding: asyncio.Task[SnapshotInfo]) -> None:
        self._reads_under_way -= 1
        self._reads.release()
        if not adding.cancelled():
            adding.exception()  # Its caller may have left, which is no cause for a warning.

    async def _off_loop(self, work: Callable[[], Result]) -> Result:
        async with self._collecting:
            pass  # A collection that began earlier does not know what this work needs.
        with as_load_errors():
            return await asyncio.to_thread(work)
