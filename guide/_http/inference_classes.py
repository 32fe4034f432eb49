"""Triton's classification extension: an output's best classes, each as `score:index:label`."""

import heapq
import math
from collections.abc import Sequence

from guide._errors import EmptyOrInvalidInput
from guide._http.inference_tensors import BYTES, InferenceTensor
from guide._tasks.classify import ClassifyBatch
from guide._tasks.task import Reply

_NO_CLASS = {"score": 0, "index": -1, "label": ""}


class RankClasses(ClassifyBatch):
    """Its categories have an `index` too, which the socket's callers have no use for."""

    answered_by = "classes"


def first_of_each(outcomes: Sequence[Reply], top_k: int) -> list[Reply]:
    """As if no more than `top_k` categories had been asked for."""
    return [
        each if "error" in each else {"categories": each["categories"][: top_k or None]}
        for each in outcomes
    ]


def best_categories(outcomes: list[Reply], tensor: InferenceTensor, count: int) -> InferenceTensor:
    """For a classifier's outputs, whose scores are ranked already. `outcomes` are RankClasses'."""
    _require_scores(tensor)
    rows = [outcome["categories"][:count] for outcome in outcomes]
    width = max(map(len, rows), default=0)
    items = [
        f"{each['score']:f}:{each['index']}:{each['label']}"
        for row in rows
        for each in [*row, *[_NO_CLASS] * (width - len(row))]
    ]
    return InferenceTensor.of_values(tensor.name, BYTES, [len(rows), width], items)


def best_classes(
    tensor: InferenceTensor,
    count: int,
    labels: Sequence[str] = (),
) -> InferenceTensor:
    """Along the last axis. The model's `labels` are used if there is one for each class."""
    _require_scores(tensor)
    values, width = tensor.values(), tensor.shape[-1]
    rows = (values[start : start + width] for start in range(0, len(values), width))
    ranked = (heapq.nlargest(count, enumerate(row), key=_score_with_nan_last) for row in rows)
    items = [
        f"{score:f}:{index}:{labels[index]}" if len(labels) == width else f"{score:f}:{index}"
        for row in ranked
        for index, score in row
    ]
    return InferenceTensor.of_values(
        tensor.name, BYTES, [*tensor.shape[:-1], min(count, width)], items
    )


def _require_scores(tensor: InferenceTensor) -> None:
    if tensor.datatype == BYTES or not tensor.shape or not tensor.shape[-1]:
        raise EmptyOrInvalidInput(f"The output {tensor.name} holds no scores to classify by.")


def _score_with_nan_last(numbered: tuple[int, float]) -> tuple[bool, float]:
    return not math.isnan(numbered[1]), numbered[1]
