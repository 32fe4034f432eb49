"""A graph may scale its vectors with any of several operators, so its answers are asked instead."""

import numpy as np

from targets.executor import Embed

_TEXTS = ("a", "The quick brown fox, 12 times.", "good news and bad")
_TOLERANCE = 0.02  # A quantised output is this far from its float's length.


def normalises(embed: Embed) -> bool:
    return all(abs(np.linalg.norm(each.vector) - 1) < _TOLERANCE for each in embed(_TEXTS))
