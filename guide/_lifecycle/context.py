"""What all targets share."""

import asyncio
from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import asynccontextmanager, contextmanager
from dataclasses import dataclass, field

from guide._lifecycle.records import Records
from guide._lifecycle.snapshots import Snapshots
from guide._settings.model import Settings
from guide._trace import Span, Trace, now
from model_cache.errors import Incomplete, Refused

_STATUSES = {
    Refused: "ModelFileNotValid",
    Incomplete: "ModelFileNotAvailable",
    asyncio.CancelledError: "Cancelled",
}


class Gate:
    """A semaphore whose size may change, since it is a setting."""

    def __init__(self) -> None:
        self._inside = 0
        self._vacancy = asyncio.Event()

    @asynccontextmanager
    async def entered(self, size: Callable[[], int]) -> AsyncIterator[None]:
        while self._inside >= size():
            self._vacancy.clear()
            await self._vacancy.wait()
        self._inside += 1
        try:
            yield
        finally:
            self._inside -= 1
            self._vacancy.set()


@dataclass(kw_only=True)
class Context:
    settings: Settings
    snapshots: Snapshots
    records: Records
    trace: Trace
    trials: Gate = field(default_factory=Gate)
    loads: Gate = field(default_factory=Gate)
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
            kinds = (kind for kind in _STATUSES if isinstance(error, kind))
            status = next((_STATUSES[kind] for kind in kinds), "Unknown")
            raise
        finally:
            self.trace.record(Span(name, start, now(), target, version, status, trial=trial))
