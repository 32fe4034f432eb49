"""What all targets share."""

import asyncio
import time
from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import asynccontextmanager, contextmanager
from dataclasses import dataclass, field

from guide._lifecycle.records import Records
from guide._lifecycle.snapshots import Snapshots
from guide._settings.model import Settings
from guide._trace import Span, Trace, now, status_after


class Clock:
    """Where the lifecycle reads the time and sets its alarms, so that its rules can be tested."""

    def now(self) -> float:
        """In seconds, which only ever rise. Any thread may ask."""
        return time.monotonic()

    def date(self) -> float:
        """In seconds since 1970."""
        return time.time()

    def call_at(self, when: float, callback: Callable[[], None]) -> asyncio.Handle:
        return asyncio.get_running_loop().call_later(when - self.now(), callback)


class Slots:
    """A semaphore whose size may change, since it is a setting."""

    def __init__(self) -> None:
        self._taken = 0
        self._freed = asyncio.Event()

    @asynccontextmanager
    async def taken(self, size: Callable[[], int]) -> AsyncIterator[None]:
        while self._taken >= size():
            self._freed.clear()
            await self._freed.wait()
        self._taken += 1
        try:
            yield
        finally:
            self._taken -= 1
            self._freed.set()


@dataclass(kw_only=True)
class Context:
    settings: Settings
    snapshots: Snapshots
    records: Records
    trace: Trace
    clock: Clock
    trials: Slots = field(default_factory=Slots)
    loads: Slots = field(default_factory=Slots)
    """Apart from trials, so that a caller never waits behind other targets' deliveries."""

    @contextmanager
    def traced(
        self, name: str, target: str, version: str | None = None, *, trial: bool | None = None
    ) -> Iterator[None]:
        """Record the block as a span, with how it ended."""
        start, status = now(), "Success"
        try:
            yield
        except BaseException as error:
            status = status_after(error)
            raise
        finally:
            self.trace.record(Span(name, start, now(), target, version, status, trial=trial))
