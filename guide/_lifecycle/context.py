"""What all targets share."""

import asyncio
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

from guide._lifecycle.damage import WriteWatch
from guide._lifecycle.records import Records
from guide._lifecycle.slots import Slots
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
    writes: WriteWatch = field(default_factory=WriteWatch)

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
