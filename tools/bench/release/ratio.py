"""A ratio of two noisy timings, and how well it is known."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import accumulate
from statistics import median

_RISK = 0.05
"""That the true median lies above the interval. The same goes for below."""


@dataclass(frozen=True)
class Ratio:
    median: float
    low: float
    high: float

    @classmethod
    def of(cls, numerators: Sequence[float], denominators: Sequence[float]) -> "Ratio":
        """Round by round. The interval is the sign test's, which a stalled round cannot sway."""
        ratios = sorted(a / b for a, b in zip(numerators, denominators, strict=True))
        count = len(ratios)
        ways = accumulate(math.comb(count, below) for below in range(count))
        rank = sum(each / 2**count <= _RISK for each in ways)
        low, high = (ratios[rank - 1], ratios[-rank]) if rank else (0, math.inf)
        return cls(median(ratios), low, high)

    def is_clear_of(self, bar: float) -> bool:
        return not self.low <= bar < self.high
