"""One text's logits, added up in the original's order, and so the same to the last bit.

The softmax's exponential has steps of 0.54 %. For about one text in a thousand, adding in another
order lands on the next step, and moves a score by up to 0.0014.
"""

from collections import Counter

import numpy as np
from numpy.typing import NDArray

from targets.memory_image.network import STEPS_DOWN_PER_UNIT, EmbeddingTable, Floats, Layer
from targets.memory_image.text_network import WINDOW, TextNetwork

_LOGIT_ERROR = 3e-5
"""More than the order of addition has been seen to change the difference of two logits by."""
_LEAST_SCORE = 0.015
"""One step moves a smaller score by less than 1e-4."""


def near_a_step(logits: Floats, scores: Floats) -> NDArray[np.intp]:
    """The rows whose scores may depend on the order of addition."""
    steps = (logits - np.maximum.reduce(logits, 1, keepdims=True)) * STEPS_DOWN_PER_UNIT
    is_near = np.abs(steps - np.rint(steps)) > 0.5 + _LOGIT_ERROR * STEPS_DOWN_PER_UNIT
    return np.flatnonzero((is_near & (scores > _LEAST_SCORE)).any(axis=1))


def logits_of(text: str, text_network: TextNetwork) -> Floats:
    network, functions = text_network.network, text_network.spec.functions
    counts = [Counter[int]() for _ in functions]
    for window in text_network.lay_out([text]).characters.windows(WINDOW):
        for count, ids, is_present in zip(counts, *text_network.extract(window), strict=True):
            count.update(ids[is_present].tolist())
    # N-grams go in order of first appearance, and scripts by number.
    means = [
        _mean(table, count if function.size else dict(sorted(count.items())))
        for table, function, count in zip(network.slots, functions, counts, strict=True)
    ]
    values = np.concatenate(means)
    for layer in network.hidden:
        values = np.maximum(_apply(layer, values), 0)
    return _apply(network.softmax, values)


def _mean(table: EmbeddingTable, counts: dict[int, int]) -> Floats:
    weights = np.array(list(counts.values()), np.float32) / np.float32(sum(counts.values()) or 1)
    rows, scales = table.read(np.array(list(counts), np.intp))
    return _sum_in_order(rows * (weights[:, None] * scales))


def _apply(layer: Layer, inputs: Floats) -> Floats:
    return _sum_in_order(np.vstack([layer.bias, layer.weights * inputs[:, None]]))


def _sum_in_order(rows: Floats) -> Floats:
    """numpy adds pairwise only along the axis that is contiguous in memory."""
    return np.asarray(np.add.reduce(rows, axis=0))
