"""What a model must be able to do before it serves."""

from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from targets.errors import InvalidModel

PROBE_TEXTS = ("a", "The quick brown fox, 12 times.", "Ünïcödé 日本語 🙂", "one more word " * 400)


def require_finite(answers: Iterable[NDArray[Any]]) -> None:
    if not all(np.isfinite(array).all() for array in answers if array.dtype.kind in "fc"):
        raise InvalidModel(
            "it gives answers that are not finite (NaN or infinity), so its weights are damaged. "
            "Copy or export it again."
        )
