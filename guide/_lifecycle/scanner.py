"""Looks at every place that models come from. Events are hints; a scan is the truth.

All looking is done off the event loop, since a lost network mount can block for minutes.
"""

import asyncio
import time
from collections import defaultdict
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from guide._lifecycle import built_in
from guide._lifecycle.context import Context
from guide._lifecycle.offers import Sighting
from guide._lifecycle.sources import Source, SourceMemory
from guide._lifecycle.versions import Origin
from guide._paths import Paths
from guide._settings.model import Settings
from model_cache.delivery import look_at
from model_cache.drop_folder import DropFolder
from model_cache.watch import FolderWatch, Sentinels
from targets.names import canonical_name

_BUSY_INTERVAL_SECONDS = 0.2
_POLL_INTERVAL_SECONDS = 1
_PATIENCE_SECONDS = 10


@dataclass(frozen=True)
class Scan:
    began: float
    sightings: dict[str, list[Sighting]]
    away: set[str]
    """The targets of drop folders that are away, which must not be removed."""


class Scanner:
    def __init__(self, paths: Paths, context: Context, on_scan: Callable[[Scan], bool]) -> None:
        """`on_scan` returns whether a delivery is still settling."""
        self._context = context
        self._on_scan = on_scan
        self._loop = asyncio.get_running_loop()
        self._hinted = asyncio.Event()
        self._scanning: tuple[float, asyncio.Task[None]] | None = None
        self._sentinels = Sentinels()
        self._last_began = 0.0
        self._due = 0.0
        self._built_in = DropFolder(built_in.FOLDER, canonical_name).scan(max_files=1)
        roots = [(paths.models, Origin.USER), *((r, Origin.SYSTEM) for r in paths.system_models)]
        self._sources = [
            Source(DropFolder(root, canonical_name), origin, FolderWatch(root, self._on_event))
            for root, origin in roots
        ]
        self._memory = SourceMemory(paths.state)
        self._memory.restore(self._sources)

    @property
    def users_folder(self) -> DropFolder:
        return self._sources[0].drop

    def warnings(self) -> list[str]:
        warnings = []
        if self._scanning and time.monotonic() - self._scanning[0] >= _PATIENCE_SECONDS:
            warnings.append("A folder of models does not respond. Check its disk or its mount.")
        for source in self._sources:
            if source.absence:
                warnings.append(
                    f"{source.drop.root} is away ({source.absence}). Its models go on serving "
                    "until it is back, or until you `guide remove` them."
                )
            elif source.watch.failure:
                warnings.append(
                    f"{source.drop.root} cannot be watched ({source.watch.failure}), so the daemon "
                    "is polling it every second. Raise the system's inotify limits to save that."
                )
        return warnings

    def hint(self) -> None:
        self._hinted.set()

    def scan_within(self, seconds: float) -> None:
        self._due = min(self._due, time.monotonic() + seconds)

    def forget(self, target: str) -> None:
        """Stop holding a target's place in folders that are away."""
        for source in self._sources:
            if source.absence:
                source.deliveries = {k: v for k, v in source.deliveries.items() if k != target}

    async def follow_hints(self) -> None:
        while True:
            await self._hinted.wait()
            self._hinted.clear()
            await self.scan_now()
            # A large copy raises thousands of events.
            await asyncio.sleep(_BUSY_INTERVAL_SECONDS)

    def poll(self) -> None:
        """Look where no event would come from. Runs for ever, in a thread of its own."""
        while True:
            time.sleep(_POLL_INTERVAL_SECONDS)
            is_unwatched = any(source.watch.failure for source in self._sources)
            if is_unwatched or time.monotonic() >= self._due or self._sentinels.have_changed():
                self._on_event()

    async def scan_now(self) -> None:
        """Returns once a scan that began after this call has been taken in, or one is stuck."""
        asked = time.monotonic()
        while self._last_began < asked:
            if self._scanning is None:
                self._scanning = time.monotonic(), asyncio.create_task(self._scan_once())
            began, scanning = self._scanning
            patience = began + _PATIENCE_SECONDS - time.monotonic()
            await asyncio.wait([scanning], timeout=max(patience, 0))
            if not scanning.done():
                return
            scanning.result()

    async def _scan_once(self) -> None:
        try:
            scan = await asyncio.to_thread(self._scan, self._context.settings)
        finally:
            self._scanning = None
        self._last_began = scan.began
        self._due = scan.began + self._context.settings.daemon.rescan_seconds
        if self._on_scan(scan):
            self._hinted.set()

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
            unwatched += [source.drop.root, *source.links]
            for name, deliveries in source.deliveries.items():
                for delivery in deliveries:
                    label = source.label(delivery)
                    sightings[name].append(Sighting(delivery, source.origin, label, rank))
                    unwatched += delivery.linked_paths
        for name, (delivery,) in self._built_in.items():
            last = len(self._sources) + 1
            sightings[name].append(Sighting(delivery, Origin.BUILT_IN, "the built-in model", last))
        self._sentinels = Sentinels(unwatched)
        self._memory.save(self._sources)
        away = {name for source in self._sources if source.absence for name in source.deliveries}
        return Scan(began, dict(sightings), away)
