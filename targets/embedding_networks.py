"""What the embedding networks share, whichever kind of file they come in."""

from collections.abc import Mapping, Sequence

import numpy as np
from numpy.typing import NDArray

from targets.executor import Classification, counted, numbered_labels

UNDETERMINED = "und"
"""BCP 47's label for a text whose language cannot be told. It is never a reliable answer."""
DEFAULT_THRESHOLD = 0.5

_WORKING_BYTES = 8 << 20


class Judge:
    """Makes answers of scores. One is unreliable if its best is under that class's threshold."""

    def __init__(
        self, labels: Sequence[str] | None, classes: int, threshold: float, own: Mapping[int, float]
    ) -> None:
        """`own` has the classes whose thresholds are not `threshold`."""
        self.notes = []
        if labels is None:
            labels = numbered_labels(classes)
            self.notes = ["The model has no labels, so they are numbered. List them in guide.toml."]
        self._labels = counted(labels, classes, "guide.toml")
        thresholds = [
            np.inf if label == UNDETERMINED else own.get(place, threshold)
            for place, label in enumerate(labels)
        ]
        # Scores go up to 1, and a threshold that is too large for float32 would warn.
        self._thresholds = np.clip(thresholds, 0, 2).astype(np.float32).tolist()

    def __call__(
        self, scores: NDArray[np.float32], truncated: Sequence[bool]
    ) -> list[Classification]:
        labels, thresholds = self._labels, self._thresholds
        return [
            Classification(labels, row, is_cut, row.item(best) < thresholds[best])
            for row, is_cut, best in zip(scores, truncated, scores.argmax(1).tolist(), strict=True)
        ]


def keep_working_memory() -> None:
    """glibc hands freed pages back once they pass twice the largest block that it has ever freed.

    Without this untouched block, every window would fault all of its arrays in again.
    """
    np.empty(_WORKING_BYTES, np.uint8)
