"""Bounds how much work runs at once. Whatever somebody waits for goes first."""

import asyncio
from collections import Counter
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from enum import IntEnum


class Urgency(IntEnum):
    """Who waits for a piece of work."""

    NOBODY = 0
    COMMAND = 1
    CALL = 2


class Waiters:
    """Those who wait for the next change of something."""

    def __init__(self) -> None:
        self._changed = asyncio.Event()
        self._counts: Counter[Urgency] = Counter()

    def urgency(self) -> Urgency:
        return max(+self._counts, default=Urgency.NOBODY)

    async def wait(self, urgency: Urgency) -> None:
        self._counts[urgency] += 1
        try:
            await self._changed.wait()
        finally:
            self._counts[urgency] -= 1

    def wake(self) -> None:
        self._changed.set()
        self._changed = asyncio.Event()


class Slots:
    """A semaphore whose size, and whose waiters' urgency, may change."""

    def __init__(self) -> None:
        self._taken = 0
        self._waiting: dict[asyncio.Event, Callable[[], Urgency]] = {}

    @asynccontextmanager
    async def taken(
        self, size: Callable[[], int], urgency: Callable[[], Urgency]
    ) -> AsyncIterator[None]:
        admitted = asyncio.Event()
        self._waiting[admitted] = urgency
        try:
            self._admit(size())
            await admitted.wait()
            yield
        finally:
            if self._waiting.pop(admitted, None) is None:
                self._taken -= 1
            self._admit(size())

    def _admit(self, size: int) -> None:
        while self._waiting and self._taken < size:
            first = max(self._waiting, key=lambda waiter: self._waiting[waiter]())
            del self._waiting[first]
            self._taken += 1
            first.set()
