"""A bounded record of recent work, exported in Chrome's JSON trace format. It holds no inputs."""

import asyncio
import os
import time
from collections import deque
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

from guide._errors import GuideError

CATEGORY = "optimization_guide"

Event = dict[str, Any]


def now() -> int:
    """The trace's clock, in microseconds."""
    return time.monotonic_ns() // 1000


def status_after(error: BaseException) -> str:
    """The name of the error that a caller would get."""
    if isinstance(error, GuideError):
        return type(error).__name__
    return "Cancelled" if isinstance(error, asyncio.CancelledError) else "Unknown"


class Span(NamedTuple):
    """Flat, since the ring holds thousands."""

    name: str
    start: int
    end: int
    target: str
    version: str | None = None
    status: str | None = None
    input_length: int | None = None
    trial: bool | None = None
    worker_pid: int | None = None
    """Executions have one. Waits, which overlap freely, do not."""

    @property
    def args(self) -> dict[str, Any]:
        keys = ("target", "version", "status", "input_length", "trial")
        return {key: value for key in keys if (value := getattr(self, key)) is not None}


class Trace:
    def __init__(self, capacity: int) -> None:
        self.spans: deque[Span] = deque(maxlen=capacity)
        self.listeners: list[Callable[[Span], None]] = []

    def resize(self, capacity: int) -> None:
        self.spans = deque(self.spans, maxlen=capacity)

    def events(self) -> list[Event]:
        spans = sorted(self.spans, key=lambda span: span.start)
        return [*_wait_events(spans), *_execution_events(spans)]

    def record(self, span: Span) -> None:
        self.spans.append(span)
        for listener in self.listeners:
            listener(span)


def _wait_events(spans: list[Span]) -> Iterator[Event]:
    daemon = os.getpid()
    yield _naming("process_name", daemon, daemon, "guide")
    for number, span in enumerate(span for span in spans if span.worker_pid is None):
        event = {"name": span.name, "cat": CATEGORY, "pid": daemon, "tid": daemon, "id": number + 1}
        yield event | {"ph": "b", "ts": span.start, "args": span.args}
        yield event | {"ph": "e", "ts": span.end}


def _execution_events(spans: list[Span]) -> Iterator[Event]:
    """Batches take turns on a worker, so their spans overlap. Each then gets a track of its own."""
    tracks: dict[int, list[int]] = {}  # When each of a worker's tracks is next free.
    for span in spans:
        if (pid := span.worker_pid) is None:
            continue
        if pid not in tracks and pid != os.getpid():
            yield _naming("process_name", pid, pid, f"{span.target} worker")
        free_at = tracks.setdefault(pid, [])
        track = next((i for i, end in enumerate(free_at) if end <= span.start), len(free_at))
        free_at[track : track + 1] = [span.end]
        yield {
            "name": f"{span.name}::Execute",
            "cat": CATEGORY,
            "ph": "X",
            "ts": span.start,
            "dur": span.end - span.start,
            "pid": pid,
            "tid": pid + (track << 22),  # Above every real thread id.
            "args": span.args,
        }


def _naming(kind: str, pid: int, tid: int, name: str) -> Event:
    return {"name": kind, "ph": "M", "ts": 0, "pid": pid, "tid": tid, "args": {"name": name}}
