"""Looks at every place that models come from. Events are hints; a scan is the truth."""

import asyncio
import os
import time
from collections import defaultdict
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from guide._lifecycle import built_in
from guide._lifecycle.context import Context
from guide._lifecycle.offers import Sighting
from guide._lifecycle.versions import Origin
from guide._paths import Paths
from guide._settings.model import Settings
from model_cache.delivery import Delivery, look_at
from model_cache.drop_folder import DropFolder
from model_cache.watch import FolderWatch, Sentinels
from targets.names import canonical_name

_BUSY_INTERVAL_SECONDS = 0.2


@dataclass(frozen=True)
class Scan:
    began: float
    sightings: dict[str, list[Sighting]]
    is_complete: bool
    """False while a drop folder is away, which must remove nothing."""


@dataclass
class _Source:
    """One drop folder, and what it held when it was last there."""

    drop: DropFolder
    origin: Origin
    watch: FolderWatch
    deliveries: dict[str, list[Delivery]] = field(default_factory=dict)
    device: int | None = None
    absence: str | None = None

    def refresh(self, max_files: int) -> None:
        self.watch.renew()
        try:
            device = os.stat(self.drop.root).st_dev
            deliveries = self.drop.scan(max_files)
        except OSError as error:
            # Most system folders never exist.
            is_missed = self.origin is Origin.USER or self.deliveries
            self.absence = error.strerror if is_missed else None
            return
        if self.deliveries and not deliveries and device != self.device:
            self.absence = "it is an empty mount point"
        else:
            self.deliveries, self.device, self.absence = deliveries, device, None

    def label(self, delivery: Delivery) -> str:
        is_users = self.origin is Origin.USER
        return str(delivery.path.relative_to(self.drop.root) if is_users else delivery.path)


class Scanner:
    def __init__(self, paths: Paths, context: Context, on_scan: Callable[[Scan], bool]) -> None:
        """`on_scan` returns whether a delivery is still settling."""
        self._context = context
        self._on_scan = on_scan
        self._loop = asyncio.get_running_loop()
        self._hinted = asyncio.Event()
        self._scanning = asyncio.Lock()
        self._sentinels = Sentinels()
        self._last_began = 0.0
        self._due = 0.0
        self._built_in = DropFolder(built_in.FOLDER, canonical_name).scan(max_files=1)
        roots = [(paths.models, Origin.USER), *((r, Origin.SYSTEM) for r in paths.system_models)]
        self._sources = [
            _Source(DropFolder(root, canonical_name), origin, FolderWatch(root, self._on_event))
            for root, origin in roots
        ]

    @property
    def users_folder(self) -> DropFolder:
        return self._sources[0].drop

    def warnings(self) -> list[str]:
        warnings = []
        for source in self._sources:
            if source.absence:
                warnings.append(
                    f"{source.drop.root} cannot be read ({source.absence}). "
                    "Its models go on serving until it is back."
                )
            elif source.watch.failure:
                warnings.append(
                    f"{source.drop.root} cannot be watched ({source.watch.failure}), so the daemon "
                    "is polling it every second. Raise the system's inotify limits to save that."
                )
        return warnings

    def tick(self) -> None:
        """Called every second. Looks where no event would come from."""
        is_polling = any(source.watch.failure for source in self._sources)
        if self._sentinels.have_changed() or is_polling or time.monotonic() >= self._due:
            self._hinted.set()

    def hint(self) -> None:
        self._hinted.set()

    def scan_within(self, seconds: float) -> None:
        self._due = min(self._due, time.monotonic() + seconds)

    async def run(self) -> None:
        while True:
            await self._hinted.wait()
            self._hinted.clear()
            await self.scan_now()
            # A large copy raises thousands of events.
            await asyncio.sleep(_BUSY_INTERVAL_SECONDS)

    async def scan_now(self) -> None:
        """Returns once a scan that began after this call has been taken in."""
        asked = time.monotonic()
        async with self._scanning:
            if self._last_began > asked:
                return
            # Shielded, so that a caller who leaves cannot let two scans overlap.
            scanning = asyncio.ensure_future(asyncio.to_thread(self._scan, self._context.settings))
            try:
                await asyncio.shield(scanning)
            finally:
                await asyncio.wait([scanning])
                self._last_began = scanning.result().began
                self._due = self._last_began + self._context.settings.daemon.rescan_seconds
                if self._on_scan(scanning.result()):
                    self._hinted.set()

    def stop(self) -> None:
        for source in self._sources:
            source.watch.stop()

    def _on_event(self) -> None:
        if not self._hinted.is_set():
            with suppress(RuntimeError):  # The loop has closed.
                self._loop.call_soon_threadsafe(self._hinted.set)

    def _scan(self, settings: Settings) -> Scan:
        began = time.monotonic()
        max_files = settings.limits.max_delivery_files
        sightings = defaultdict(list)
        unwatched: list[str | Path] = []
        for name, target in settings.targets.items():
            if target.model:
                delivery = look_at(Path(target.model), max_files=max_files, is_linked=True)
                sightings[name].append(Sighting(delivery, Origin.SETTING, target.model))
                unwatched += delivery.linked_paths
        for rank, source in enumerate(self._sources, 1):
            source.refresh(max_files)
            unwatched.append(source.drop.root)
            for name, deliveries in source.deliveries.items():
                for delivery in deliveries:
                    label = source.label(delivery)
                    sightings[name].append(Sighting(delivery, source.origin, label, rank))
                    unwatched += delivery.linked_paths
        for name, (delivery,) in self._built_in.items():
            last = len(self._sources) + 1
            sightings[name].append(Sighting(delivery, Origin.BUILT_IN, "the built-in model", last))
        self._sentinels = Sentinels(unwatched)
        return Scan(began, dict(sightings), not any(source.absence for source in self._sources))
