"""Answers a text that takes long a step at a time, as `guide._worker.bookmark` asks for them.

The worker keeps nothing between two steps, so a new one can go on where another has died.
"""

import json
import time
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from guide._worker.bookmark import UNFINISHED, Item


class Part(NamedTuple):
    """As much of a text as a step is given."""

    text: str
    start: int = 0
    """Where it lies in the whole text."""
    is_last: bool = True
    state: Any = None
    """What the step before this one left."""


class Unfinished(NamedTuple):
    """A step's result when there is more to do."""

    start: int
    stop: int
    """The part that the next step needs. `start` never goes back."""
    state: Any = None
    """Any JSON value."""
    pieces: Sequence[object] = ()
    """For an answer that is a list, its next items."""

    def encode(self) -> bytes:
        state, pieces = compact(self.state), compact(self.pieces) if self.pieces else b""
        return b"%b%d\t%d\t%b\t%b." % (UNFINISHED, self.start, self.stop, state, pieces)


Step = Callable[[Part, float], bytes | Unfinished]
"""Does some work on a part, and goes on until the answer is whole or `time.monotonic` is past."""


class Deadline:
    """Tells how many alike things to do next, so as to end near a moment."""

    def __init__(self, moment: float) -> None:
        self.moment = moment
        self.affordable = 1
        self._last = time.monotonic()

    def is_past_after(self, count: int) -> bool:
        """`count` were done since it was last asked."""
        now = time.monotonic()
        left, each = self.moment - now, (now - self._last) / count
        # The next few may be longer than the last, so it grows by degrees.
        self.affordable = 4 * count if left >= 4 * count * each else max(int(left / (each or 1)), 1)
        self._last = now
        return left <= 0


def in_steps(
    step: Step,
    items: Sequence[Item],
    seconds: float,
    together: Callable[[Sequence[Part]], list[bytes]] = lambda parts: [],
) -> list[bytes]:
    """The first items' answers, of which the last may be unfinished.

    `together` may answer any number of the first parts that it is given, where that is quicker.
    """
    deadline = Deadline(time.monotonic() + seconds)
    parts = [_as_part(item) for item in items]
    answers: list[bytes] = []
    while (done := len(answers)) < len(parts):
        answers += together(parts[done : done + deadline.affordable])
        if len(answers) == done:
            answer = step(parts[done], deadline.moment)
            if isinstance(answer, Unfinished):
                return [*answers, answer.encode()]
            answers.append(answer)
        if deadline.is_past_after(len(answers) - done):
            break
    return answers


def compact(value: object) -> bytes:
    return json.dumps(value, separators=(",", ":")).encode()


def _as_part(item: Item) -> Part:
    if isinstance(item, str):
        return Part(item)
    text, start, is_last, state = item
    return Part(text, start, is_last, json.loads(state))
