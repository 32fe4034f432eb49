"""Classify: ranks each text's scores and encodes its Outcome."""

import json
import math
from collections import defaultdict
from collections.abc import Sequence
from functools import cache

import numpy as np
from numpy.typing import NDArray

from guide._wording import did_you_mean
from guide._worker.probes import PROBE_TEXTS, require_finite
from targets.errors import InvalidModel
from targets.executor import Classification, Executor

_NOT_FINITE = (
    b'{"error":"Unknown","message":'
    b'"The model gave a score that is not a number. Report it to the model\'s publisher."}'
)
_ENDINGS = (
    (b"]}", b'],"unreliable":true}'),
    (b'],"truncated":true}', b'],"truncated":true,"unreliable":true}'),
)
"""By `truncated`, and then by `unreliable`."""
_NINE_DIGITS = 1e9
# With more categories than this in all, ranking them as a matrix is quicker.
_MOST_PICKED_SINGLY = 25


def answer(classifier: Executor, texts: Sequence[str], *, top_k: int) -> list[bytes]:
    results = classifier.capabilities["classify"](texts)
    if 0 < top_k * len(results) <= _MOST_PICKED_SINGLY:
        return [_encode_one(result, top_k) for result in results]
    # Results that share their labels are ranked as one matrix.
    alike: dict[int, list[Classification]] = defaultdict(list)
    for result in results:
        alike[id(result.labels)].append(result)
    if len(alike) == 1:
        return _encode(results, top_k)
    encoded = {key: iter(_encode(group, top_k)) for key, group in alike.items()}
    return [next(encoded[id(result.labels)]) for result in results]


def probe(classifier: Executor) -> None:
    require_finite(result.scores for result in classifier.capabilities["classify"](PROBE_TEXTS))


def run_checks(classifier: Executor, checks: Sequence[tuple[str, str]]) -> None:
    """`checks` are texts from guide.toml, each with the label that it must get."""
    results = classifier.capabilities["classify"]([text for text, _ in checks])
    for number, ((_, expected), result) in enumerate(zip(checks, results, strict=True), 1):
        best = result.labels[int(result.scores.argmax())]
        if best != expected:
            hint = "" if expected in result.labels else did_you_mean(expected, result.labels)
            raise InvalidModel(
                f"check {number} in guide.toml expects the label {expected!r}, but the model "
                f"answers {best!r}.{hint} Deliver a model that passes, or correct the check."
            )


def _encode_one(result: Classification, top_k: int) -> bytes:
    """As `_encode`, with little of numpy: after a model has run, its code is not in the cache."""
    remaining, labels = result.scores.copy(), result.labels
    formats, values = [], []
    for _ in range(min(top_k, len(remaining))):
        place = int(remaining.argmax())  # Of NaN, if there is one.
        values.append(score := remaining.item(place))
        remaining[place] = -math.inf
        formats.append(
            _category_format(labels[place], score % 1 == 0 and abs(score) < _NINE_DIGITS)
        )
    if values and not math.isfinite(values[0] + result.scores.item(result.scores.argmin())):
        return _NOT_FINITE
    return _outcome(result, formats, values)


def _encode(results: Sequence[Classification], top_k: int) -> list[bytes]:
    scores = np.array([result.scores for result in results])
    best = _best_first(scores, top_k)
    values = scores[np.arange(len(scores))[:, None], best]
    is_whole = (values == np.rint(values)) & (np.abs(values) < _NINE_DIGITS)
    formats = _category_formats(tuple(results[0].labels))
    outcomes = list(map(_outcome, results, formats[2 * best + is_whole].tolist(), values.tolist()))
    for row in np.flatnonzero(~np.isfinite(scores).all(axis=1)):
        outcomes[row] = _NOT_FINITE
    return outcomes


def _outcome(result: Classification, formats: list[bytes], values: list[float]) -> bytes:
    categories = b",".join(formats) % tuple(values)
    ending = _ENDINGS[bool(result.truncated)][bool(result.unreliable)]
    return b'{"categories":[' + categories + ending


def _best_first(scores: NDArray[np.float32], top_k: int) -> NDArray[np.intp]:
    """Each row's best columns. Of equal scores, the earlier comes first."""
    rows, columns = scores.shape
    if top_k == 1 and columns:
        return np.asarray(scores.argmax(axis=1, keepdims=True))
    if not 0 < top_k < min(rows, columns // 4):
        return (-scores).argsort(kind="stable")[:, : top_k or None]
    # For a few of many, in many rows, picking the best again and again beats sorting.
    remaining, every_row = scores.copy(), np.arange(rows)
    best = np.empty((rows, top_k), np.intp)
    for rank in range(top_k):
        best[:, rank] = remaining.argmax(axis=1)
        remaining[every_row, best[:, rank]] = -np.inf
    return best


@cache
def _category_format(label: str, is_whole: bool) -> bytes:
    """Nine digits give back any float32, and a whole number keeps its point."""
    quoted = json.dumps(label).encode().replace(b"%", b"%%")
    return b'{"label":%b,"score":%b}' % (quoted, b"%.1f" if is_whole else b"%.9g")


@cache
def _category_formats(labels: tuple[str, ...]) -> NDArray[np.object_]:
    formats = [_category_format(label, whole) for label in labels for whole in (False, True)]
    return np.array(formats, object)
