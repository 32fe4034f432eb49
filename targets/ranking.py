"""Ranks scores. Of equal ones, the earlier comes first."""

from typing import Any

import numpy as np
from numpy.typing import NDArray


def top_k(scores: NDArray[np.floating[Any]], k: int) -> NDArray[np.intp]:
    """The places of the `k` best along the last axis, best first. A `k` of 0 gives all."""
    return (-scores).argsort(kind="stable")[..., : k or None]
