"""The line for one model's worker. Calls that are already waiting in it go together."""

import asyncio
from bisect import bisect_left
from collections import deque
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import accumulate
from typing import Any

from guide import _trace
from guide._worker import wire
from guide._worker.process import Outcome, WorkerProcess, settle

# A batch takes turns of about this length, so that others' calls get in between.
_TURN_SECONDS = 0.02
# Longer turns are quicker, so it takes those while no call has had to wait lately.
_LONE_TURN_SECONDS, _LATELY_MICROSECONDS = 0.08, 2_000_000
# A large model gains much from running a few texts together, so its turns may be longer.
_WORTHWHILE_ITEMS, _LONGEST_TURN_SECONDS = 8, 0.15
_MAX_TURN_BYTES, _MAX_TURN_ITEMS = 1 << 20, 2048
# An item's cost is taken to grow with its length, up to a point that few models read past.
_UNITS_PER_ITEM, _MAX_UNITS = 16, 4096


class TakeAlone(Exception):
    """A turn failed along with others', and may not be the one to blame."""


@dataclass(slots=True, eq=False)
class Turn:
    """Some of one call's items."""

    task: str
    items: Sequence[object]
    sizes: Sequence[int]
    options: dict[str, Any]
    timeout: float | None
    may_share: bool
    answers: asyncio.Future[list[bytes]]
    """Or Failure, WorkerDied, WorkerTimedOut or TakeAlone. Cancelling it stops no worker."""
    began: int | None = None
    worker_pid: int | None = None


class Turns:
    def __init__(self, find_worker: Callable[[], WorkerProcess | None]) -> None:
        """While `find_worker` gives None, turns wait for `proceed` or `fail`."""
        self._find_worker = find_worker
        self._waiting: deque[Turn] = deque()
        self._running: list[Turn] = []
        self._began = self._units = self._contended_until = 0
        self._seconds_per_unit: float | None = None

    @property
    def is_shared(self) -> bool:
        """Whether the worker is busy with several calls at once."""
        return len(self._running) > 1

    def how_many_fit(self, sizes: Sequence[int], start: int, timeout: float | None) -> int:
        """Of the items from `start` on, in one turn at the recent pace."""
        ahead = sizes[start : start + _MAX_TURN_ITEMS]
        if len(ahead) == 1:
            return 1
        size, units = [0, *accumulate(ahead)], [0, *accumulate(_units(ahead))]

        def is_full(count: int) -> bool:
            return self._is_full(count, size[count], units[count], timeout)

        return bisect_left(range(len(ahead)), True, lo=1, key=is_full)

    def join(self, turn: Turn) -> None:
        """It starts at once if the worker is free: no call waits for company."""
        if self._running:
            self._contended_until = self._began + _LATELY_MICROSECONDS
        self._waiting.append(turn)
        self.proceed()

    def proceed(self) -> None:
        waiting = self._waiting
        while waiting and waiting[0].answers.cancelled():
            waiting.popleft()
        if self._running or not waiting or (worker := self._find_worker()) is None:
            return
        first = waiting.popleft()
        running = self._running = [first]
        items, self._units = first.items, sum(_units(first.sizes))
        if waiting and first.may_share:
            self._add_company(first)
            items = [item for turn in running for item in turn.items]
        self._began = _trace.now()
        for turn in running:
            turn.began, turn.worker_pid = self._began, worker.pid
        request = wire.encode_request(first.task, items, first.options)
        worker.send(request, first.timeout, self._on_outcome)

    def fail(self, error: Exception) -> None:
        """End every turn that is still waiting."""
        while self._waiting:
            settle(self._waiting.popleft().answers, error)

    def _add_company(self, first: Turn) -> None:
        count, size = len(first.items), sum(first.sizes)
        while self._waiting and _go_together(first, turn := self._waiting[0]):
            if turn.answers.cancelled():
                self._waiting.popleft()
                continue
            count, size = count + len(turn.items), size + sum(turn.sizes)
            units = self._units + sum(_units(turn.sizes))
            if self._is_full(count, size, units, first.timeout):
                return
            self._running.append(self._waiting.popleft())
            self._units = units

    def _is_full(self, count: int, size: int, units: int, timeout: float | None) -> bool:
        if self._seconds_per_unit is None or size >= _MAX_TURN_BYTES:
            return True
        seconds = units * self._seconds_per_unit
        longest = min(_LONGEST_TURN_SECONDS, timeout / 4) if timeout else _LONGEST_TURN_SECONDS
        usual = _TURN_SECONDS if self._began < self._contended_until else _LONE_TURN_SECONDS
        return seconds >= longest or (seconds >= usual and count >= _WORTHWHILE_ITEMS)

    def _on_outcome(self, outcome: Outcome) -> None:
        ended, self._running = self._running, []
        if isinstance(outcome, Exception):
            for turn in ended:
                settle(turn.answers, outcome if len(ended) == 1 else TakeAlone())
        else:
            pace = (_trace.now() - self._began) / 1e6 / self._units
            # One stall must not split up the calls that have piled up behind it.
            self._seconds_per_unit = min(pace, 2 * (self._seconds_per_unit or pace))
            start = 0
            for turn in ended:
                settle(turn.answers, outcome[start : (start := start + len(turn.items))])
        self.proceed()


def _units(sizes: Sequence[int]) -> list[int]:
    return [_UNITS_PER_ITEM + (size if size < _MAX_UNITS else _MAX_UNITS) for size in sizes]


def _go_together(one: Turn, other: Turn) -> bool:
    return other.may_share and other.task == one.task and other.options == one.options
