"""Compares the speeds of several contenders fairly, with only two of them alive at a time."""

from collections.abc import Awaitable, Callable
from statistics import median
from typing import Generic, TypeVar

Key = TypeVar("Key")
Pass = Callable[[], Awaitable[float]]
"""Does the work once, and returns the seconds that it took."""

# Enough to outvote a busy moment, and few enough that caches and thread pools stay warm.
_TURNS = 7


class Race(Generic[Key]):
    """The first contender is the yardstick, and each later one takes turns with it.

    A machine that gets busier then slows both, and leaves their ratio as it was.
    """

    def __init__(self, seconds_each: float) -> None:
        self._turn_seconds = seconds_each / _TURNS / 2
        self._yardstick: Pass | None = None
        self._yardstick_turns: list[float] = []
        self._ratios: dict[Key, float] = {}

    @property
    def has_yardstick(self) -> bool:
        return self._yardstick is not None

    async def time(self, key: Key, one_pass: Pass) -> None:
        await one_pass()  # The first allocates.
        if self._yardstick is None:
            self._yardstick, self._ratios[key] = one_pass, 1
            self._yardstick_turns += [await self._turn(one_pass) for _ in range(_TURNS)]
            return
        ratios = []
        for _ in range(_TURNS):
            self._yardstick_turns.append(await self._turn(self._yardstick))
            ratios.append(await self._turn(one_pass) / self._yardstick_turns[-1])
        self._ratios[key] = median(ratios)

    def medians(self) -> dict[Key, float]:
        """Each contender's seconds for a pass, at the machine's usual speed during the race."""
        return {key: ratio * median(self._yardstick_turns) for key, ratio in self._ratios.items()}

    async def _turn(self, one_pass: Pass) -> float:
        passes = [await one_pass()]
        spent = passes[0]
        while spent < self._turn_seconds:
            passes.append(await one_pass())
            spent += passes[-1]
        return median(passes)
