"""Classify: ranks each text's scores and encodes its Outcome."""

import json
from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import cache

import numpy as np
from numpy.typing import NDArray

from guide._wording import did_you_mean
from guide._worker.probes import PROBE_TEXTS, require_finite
from targets.errors import InvalidModel
from targets.executor import Classification, Classifier

_NOT_FINITE = (
    b'{"error":"Unknown","message":'
    b'"The model gave a score that is not a number. Report it to the model\'s publisher."}'
)


def answer(classifier: Classifier, texts: Sequence[str], *, top_k: int) -> list[bytes]:
    results = classifier.classify(texts)
    # Results that share their labels are ranked as one matrix.
    alike: dict[int, list[Classification]] = defaultdict(list)
    for result in results:
        alike[id(result.labels)].append(result)
    encoded = {key: _encode(group, top_k) for key, group in alike.items()}
    return [next(encoded[id(result.labels)]) for result in results]


def probe(classifier: Classifier) -> None:
    require_finite(result.scores for result in classifier.classify(PROBE_TEXTS))


def run_checks(classifier: Classifier, checks: Sequence[tuple[str, str]]) -> None:
    """`checks` are texts from guide.toml, each with the label that it must get."""
    results = classifier.classify([text for text, _ in checks])
    for number, ((_, expected), result) in enumerate(zip(checks, results, strict=True), 1):
        best = result.labels[int(result.scores.argmax())]
        if best != expected:
            hint = "" if expected in result.labels else did_you_mean(expected, result.labels)
            raise InvalidModel(
                f"check {number} in guide.toml expects the label {expected!r}, but the model "
                f"answers {best!r}.{hint} Deliver a model that passes, or correct the check."
            )


def _encode(results: Sequence[Classification], top_k: int) -> Iterator[bytes]:
    scores = np.array([result.scores for result in results])
    are_finite = np.isfinite(scores).all(axis=1).tolist()
    best = _best_first(scores, top_k)
    best_scores = scores[np.arange(len(scores))[:, None], best]
    is_whole = (best_scores == np.rint(best_scores)) & (np.abs(best_scores) < 1e9)
    format_of = _category_formats(tuple(results[0].labels)).__getitem__
    for result, is_finite, formats, values in zip(
        results, are_finite, (2 * best + is_whole).tolist(), best_scores.tolist(), strict=True
    ):
        categories = b",".join(map(format_of, formats)) % tuple(values)
        truncated = b',"truncated":true' if result.truncated else b""
        unreliable = b',"unreliable":true' if result.unreliable else b""
        outcome = b'{"categories":[%b]%b%b}' % (categories, truncated, unreliable)
        yield outcome if is_finite else _NOT_FINITE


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
def _category_formats(labels: tuple[str, ...]) -> list[bytes]:
    """Two for each label: nine digits give back any float32, and a whole number keeps its point."""
    return [
        b'{"label":%b,"score":%b}' % (json.dumps(label).encode().replace(b"%", b"%%"), number)
        for label in labels
        for number in (b"%.9g", b"%.1f")
    ]
