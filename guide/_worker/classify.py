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
    # Results with as many scores as each other are ranked as one matrix.
    by_size: dict[int, list[Classification]] = defaultdict(list)
    for result in results:
        by_size[len(result.scores)].append(result)
    encoded = {size: _encode(alike, top_k) for size, alike in by_size.items()}
    return [next(encoded[len(result.scores)]) for result in results]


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
    for result, is_finite, indices, values in zip(
        results, are_finite, best.tolist(), best_scores.tolist(), strict=True
    ):
        if not is_finite:
            yield _NOT_FINITE
            continue
        labels = result.labels
        categories = [
            # Nine digits give back every float32 exactly. A whole number keeps its point.
            (b"%b%.9g}" if score % 1 or abs(score) >= 1e9 else b"%b%.1f}")
            % (_category_start(labels[index]), score)
            for index, score in zip(indices, values, strict=True)
        ]
        truncated = b',"truncated":true' if result.truncated else b""
        unreliable = b',"unreliable":true' if result.unreliable else b""
        yield b'{"categories":[%b]%b%b}' % (b",".join(categories), truncated, unreliable)


def _best_first(scores: NDArray[np.float32], top_k: int) -> NDArray[np.intp]:
    """Each row's best columns. Of equal scores, the earlier comes first."""
    rows, columns = scores.shape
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
def _category_start(label: str) -> bytes:
    return b'{"label":%b,"score":' % json.dumps(label).encode()
