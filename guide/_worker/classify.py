"""Classify: ranks each text's scores and encodes its Outcome."""

import json
from collections.abc import Sequence
from functools import cache

import numpy as np

from guide._wording import did_you_mean
from guide._worker.probes import PROBE_TEXTS, require_finite
from targets.errors import InvalidModel
from targets.executor import Classification, Classifier

_NOT_FINITE = (
    b'{"error":"Unknown","message":'
    b'"The model gave a score that is not a number. Report it to the model\'s publisher."}'
)


def answer(classifier: Classifier, texts: Sequence[str], *, top_k: int) -> list[bytes]:
    return [_encode(result, top_k) for result in classifier.classify(texts)]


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


def _encode(result: Classification, top_k: int) -> bytes:
    scores = result.scores
    if not np.isfinite(scores).all():
        return _NOT_FINITE
    best = (-scores).argsort(kind="stable")[: top_k or None]
    categories = b",".join(
        b"%b%b}" % (_category_start(result.labels[index]), _as_float(score))
        for index, score in zip(best.tolist(), scores[best].tolist(), strict=True)
    )
    truncated = b',"truncated":true' if result.truncated else b""
    unreliable = b',"unreliable":true' if result.unreliable else b""
    return b'{"categories":[%b]%b%b}' % (categories, truncated, unreliable)


@cache
def _category_start(label: str) -> bytes:
    return b'{"label":%b,"score":' % json.dumps(label).encode()


def _as_float(score: float) -> bytes:
    """Nine digits give back every float32 exactly. A whole number keeps its point."""
    digits = b"%.9g" % score
    return digits + b".0" if digits.lstrip(b"-").isdigit() else digits
