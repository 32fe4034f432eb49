"""Figures for texts that may have any number of labels. No I/O. Field names are those of `--json`.

A model gives a text each label whose score reaches a threshold.
"""

from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from itertools import groupby, product
from statistics import fmean

from guide._evaluation.metrics import (
    LabelScores,
    Prediction,
    Scores,
    commonest_confusions,
    label_scores,
    latency_of,
    top_k_shares,
)

DEFAULT_THRESHOLD = 0.5


@dataclass(frozen=True)
class Average:
    precision: float
    recall: float
    f1: float


@dataclass(frozen=True, kw_only=True)
class SetScores(Scores):
    """`accuracy` is the share of examples that get exactly their labels."""

    threshold: float
    averages: dict[str, Average]
    best_threshold: float | None
    """The one with the highest micro F1 on these examples. None if none gets anything right."""
    best_micro_f1: float


def chosen(prediction: Prediction, threshold: float) -> set[str]:
    pairs = zip(prediction.labels, prediction.scores, strict=True)
    return {label for label, score in pairs if score >= threshold}


def is_exact(truth: Collection[str], prediction: Prediction, threshold: float) -> bool:
    return not prediction.failure and chosen(prediction, threshold) == set(truth)


def score_sets(
    truths: Sequence[Collection[str]],
    predictions: Sequence[Prediction],
    threshold: float,
    top_k: int = 1,
) -> SetScores:
    """At least one example must have a label, and one prediction must have succeeded."""
    pairs = list(zip(truths, predictions, strict=True))
    actual, given, right = Counter[str](), Counter[str](), Counter[str]()
    mistakes = Counter[tuple[str | None, str | None]]()
    for labels, prediction in pairs:
        truth, guess = set(labels), chosen(prediction, threshold)
        actual.update(truth)
        given.update(guess)
        right.update(truth & guess)
        if truth != guess and not prediction.failure:
            mistakes.update(product(_or_none(truth - guess), _or_none(guess - truth)))
    each = label_scores(actual, given, right)
    micro = Average(
        right.total() / (given.total() or 1),
        right.total() / actual.total(),
        2 * right.total() / (given.total() + actual.total()),
    )
    macro = _mean(each.values(), [1] * len(each))
    weighted = _mean(each.values(), [scores.examples for scores in each.values()])
    best_f1, best_threshold = _best_threshold(pairs, actual.total())
    return SetScores(
        examples=len(pairs),
        failed=sum(bool(prediction.failure) for prediction in predictions),
        accuracy=fmean(is_exact(truth, prediction, threshold) for truth, prediction in pairs),
        top_k=top_k_shares([pair for pair in pairs if pair[0]], top_k),
        macro_f1=macro.f1,
        labels=each,
        confusions=commonest_confusions(mistakes),
        latency_ms=latency_of(predictions),
        threshold=threshold,
        averages={"micro": micro, "macro": macro, "weighted": weighted},
        best_threshold=best_threshold,
        best_micro_f1=best_f1,
    )


def _or_none(labels: set[str]) -> Collection[str | None]:
    return labels or {None}


def _mean(labels: Collection[LabelScores], weights: Sequence[int]) -> Average:
    """A figure with nothing to divide by counts as 0, as in scikit-learn."""
    figures = [(each.precision or 0, each.recall or 0, each.f1) for each in labels]
    return Average(*(fmean(column, weights) for column in zip(*figures, strict=True)))


def _best_threshold(
    pairs: Sequence[tuple[Collection[str], Prediction]], actual: int
) -> tuple[float, float | None]:
    guesses = [
        (score, label in truth)
        for truth, prediction in pairs
        for label, score in zip(prediction.labels, prediction.scores, strict=True)
    ]
    best: tuple[float, float | None] = 0, None
    given = right = 0
    for score, equal in groupby(sorted(guesses, reverse=True), key=lambda guess: guess[0]):
        for _, is_right in equal:
            given, right = given + 1, right + is_right
        if (f1 := 2 * right / (given + actual)) > best[0]:
            best = f1, score
    return best
