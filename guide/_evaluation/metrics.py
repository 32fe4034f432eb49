"""From true and predicted labels to figures. No I/O. Field names are those of `--json`."""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import fmean

_PERCENTILES = (50, 90, 95, 99)
_MOST_CONFUSIONS = 10
_SIGNIFICANCE = 0.05


@dataclass(frozen=True, slots=True)
class Prediction:
    labels: Sequence[str] = ()
    """Best first."""
    seconds: float = 0
    failure: str | None = None

    @property
    def best(self) -> str | None:
        return self.labels[0] if self.labels else None


@dataclass(frozen=True)
class LabelScores:
    examples: int
    precision: float | None
    """None if the model never chose the label."""
    recall: float | None
    """None if no example has the label."""
    f1: float


@dataclass(frozen=True)
class Confusion:
    label: str
    predicted: str
    count: int


@dataclass(frozen=True, kw_only=True)
class Scores:
    examples: int
    failed: int
    """These count as wrong, so that a model gains nothing by failing."""
    accuracy: float
    top_k: dict[int, float]
    macro_f1: float
    labels: dict[str, LabelScores]
    confusions: list[Confusion]
    latency_ms: dict[str, float]


@dataclass(frozen=True, kw_only=True)
class Comparison:
    only_first_right: int
    only_second_right: int
    p_value: float
    """McNemar's exact test: how often equally good models would differ at least this much."""
    is_significant: bool


def score(truths: Sequence[str], predictions: Sequence[Prediction], top_k: int) -> Scores:
    """At least one prediction must have succeeded."""
    pairs = list(zip(truths, predictions, strict=True))
    answered = [prediction for prediction in predictions if prediction.labels]
    depth = min(top_k, max(len(prediction.labels) for prediction in answered))
    within = {
        k: fmean(truth in prediction.labels[:k] for truth, prediction in pairs)
        for k in range(1, depth + 1)
    }
    cells = Counter((truth, guess.labels[0]) for truth, guess in pairs if guess.labels)
    labels = _label_scores(truths, cells)
    mistakes = [Confusion(*cell, count) for cell, count in cells.items() if cell[0] != cell[1]]
    mistakes.sort(key=lambda mistake: (-mistake.count, mistake.label, mistake.predicted))
    return Scores(
        examples=len(truths),
        failed=len(predictions) - len(answered),
        accuracy=within[1],
        top_k=within,
        macro_f1=fmean(scores.f1 for scores in labels.values()),
        labels=labels,
        confusions=mistakes[:_MOST_CONFUSIONS],
        latency_ms=_latency([prediction.seconds * 1e3 for prediction in answered]),
    )


def _label_scores(truths: Sequence[str], cells: Counter[tuple[str, str]]) -> dict[str, LabelScores]:
    actual = Counter(truths)
    chosen = Counter(predicted for _, predicted in cells.elements())
    return {
        label: LabelScores(
            examples=actual[label],
            precision=cells[label, label] / chosen[label] if chosen[label] else None,
            recall=cells[label, label] / actual[label] if actual[label] else None,
            f1=2 * cells[label, label] / (actual[label] + chosen[label]),
        )
        for label in sorted(actual | chosen, key=lambda label: (-actual[label], label))
    }


def _latency(milliseconds: list[float]) -> dict[str, float]:
    """By nearest rank, so that each figure is a time that was measured."""
    ordered = sorted(milliseconds)
    percentiles = {f"p{p}": ordered[math.ceil(len(ordered) * p / 100) - 1] for p in _PERCENTILES}
    return percentiles | {"max": ordered[-1], "mean": fmean(ordered)}


def compare(first: Sequence[bool], second: Sequence[bool]) -> Comparison:
    """Given whether each model got each example right."""
    outcomes = Counter(zip(first, second, strict=True))
    wins, losses = outcomes[True, False], outcomes[False, True]
    p_value = min(1.0, 2 * _chance_of_at_most(min(wins, losses), wins + losses))
    return Comparison(
        only_first_right=wins,
        only_second_right=losses,
        p_value=p_value,
        is_significant=p_value < _SIGNIFICANCE,
    )


def _chance_of_at_most(heads: int, tosses: int) -> float:
    ways = total = 1
    for count in range(heads):
        ways = ways * (tosses - count) // (count + 1)
        total += ways
    return total / (1 << tosses)
