"""The snapshot store as the event loop uses it: off the loop, and with bounded concurrency."""

import asyncio
from collections.abc import Callable, Set
from pathlib import Path
from typing import TypeVar

from guide import _posix
from guide._lifecycle.loading import TryAgain
from guide._lifecycle.offers import Sighting
from guide._lifecycle.versions import Version
from model_cache.delivery import Delivery
from model_cache.errors import Refused
from model_cache.intake import Contents
from model_cache.limits import DeliveryLimits
from model_cache.model_info import MODEL_INFO
from model_cache.store import SnapshotStore
from targets.names import is_chromium_target, name_for_number

Result = TypeVar("Result")

_SIMULTANEOUS_READS = 2


class Snapshots:
    def __init__(self, store: SnapshotStore) -> None:
        self.store = store
        self._reads = asyncio.Semaphore(_SIMULTANEOUS_READS)
        self._reads_under_way = 0
        self._collecting = asyncio.Lock()

    async def read(self, target: str, sighting: Sighting, limits: DeliveryLimits) -> Version:
        """Raises Refused, Incomplete, StillChanging or TryAgain."""
        async with self._reads:
            self._reads_under_way += 1
            try:
                contents = await self._off_loop(lambda: self.store.add(sighting.delivery, limits))
            finally:
                self._reads_under_way -= 1
        return version_of(target, sighting, contents)

    async def open(self, digest: str) -> tuple[Path, Path]:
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

    async def _off_loop(self, work: Callable[[], Result]) -> Result:
        async with self._collecting:
            pass  # A collection that began earlier does not know what this work needs.
        try:
            return await asyncio.to_thread(work)
        except OSError as error:
            raise TryAgain(error.strerror or str(error)) from None
        except MemoryError:
            raise TryAgain("out of memory") from None


async def file_with_holes(delivery: Delivery) -> str | None:
    files = (file.name for file in delivery.files if _posix.has_holes(file.path))
    return await asyncio.to_thread(lambda: next(files, None))


def version_of(target: str | None, sighting: Sighting, contents: Contents) -> Version:
    delivery, info = sighting.delivery, contents.info
    # Under a name of their own, users may run any of Chrome's models.
    if target and is_chromium_target(target) and info.target_number is not None:
        meant = name_for_number(info.target_number)
        if meant != target:
            raise Refused(
                f"its {MODEL_INFO} is for the target {meant}. Deliver it under that name."
            )
    number = delivery.number if delivery.number is not None else info.version
    lifetime = info.lifetime_seconds
    return Version(
        name=contents.digest[:12] if number is None else str(number),
        digest=contents.digest,
        source=str(delivery.path),
        origin=sighting.origin,
        signers=contents.signers,
        has_card=contents.has_card,
        may_grow=contents.may_grow,
        expires_at=None if lifetime is None else delivery.changed_ns / 1e9 + lifetime,
    )
