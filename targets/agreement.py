"""How close a faster variant must come to the plain model before it may serve."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

Scores = NDArray[np.float32]


@dataclass(frozen=True)
class Tolerance:
    """Limits on the probes' errors, where a probe's error is that of its worst score."""

    median: float
    worst: float

    def violation(self, expected: Sequence[Scores], actual: Sequence[Scores]) -> str | None:
        """How the answers differ, or None if they agree. NaN agrees with nothing."""
        if [each.shape for each in expected] != [each.shape for each in actual]:
            return "the number of scores differs"
        with np.errstate(invalid="ignore"):
            errors = np.abs(np.subtract(expected, actual)).max(axis=1)
        if np.median(errors) <= self.median and errors.max() <= self.worst:
            return None
        return f"scores differ by up to {errors.max():.2g}"


FLOAT = Tolerance(median=1e-4, worst=1e-4)
QUANTISED = Tolerance(median=1e-3, worst=0.05)
"""Int8 layers round their activations, so one ulp of input can move a score by 0.03."""
