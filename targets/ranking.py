"""Ranks scores."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray


def top_k(scores: NDArray[np.floating[Any]], k: int) -> NDArray[np.intp]:
    """The places of the `k` best in a row, or in each row of a matrix. A `k` of 0 gives all.

    The best come first, and of equal scores the earlier. NaN comes last.
    """
    is_few_of_many = scores.ndim == 2 and 0 < k < min(len(scores), scores.shape[1] // 4)
    if not (is_few_of_many and np.isfinite(scores).all()):
        return (-scores).argsort(kind="stable")[..., : k or None]
    # Picking the best again and again then beats sorting.
    remaining, every_row = scores.copy(), np.arange(len(scores))
    best = np.empty((len(scores), k), np.intp)
    for rank in range(k):
        best[:, rank] = remaining.argmax(axis=1)
        remaining[every_row, best[:, rank]] = -np.inf
    return best


def few_best(scores: NDArray[np.floating[Any]], k: int) -> dict[int, float] | None:
    """As `top_k` for one row, with each place's score. None if any score is not finite.

    It uses little of numpy, whose code is not in the cache just after a model has run.
    """
    remaining, best = scores.copy(), {}
    for _ in range(min(k, len(scores))):
        place = int(remaining.argmax())  # Of NaN, if there is one.
        best[place] = remaining.item(place)
        remaining[place] = -math.inf
    is_finite = not best or math.isfinite(sum(best.values()) + scores.item(scores.argmin()))
    return best if is_finite else None
