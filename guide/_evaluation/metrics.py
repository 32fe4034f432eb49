"""From true and predicted labels to figures. No I/O. Field names are those of `--json`."""

import math
from collections import Counter
from collections.abc import Collection, Sequence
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
    scores: Sequence[float] = ()
    """Those of `labels`."""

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
    label: str | None
    predicted: str | None
    """Under a threshold, either may be no label at all."""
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
    within = top_k_shares([((truth,), prediction) for truth, prediction in pairs], top_k)
    cells = [(truth, guess.labels[0]) for truth, guess in pairs if guess.labels]
    right = Counter(truth for truth, guess in cells if truth == guess)
    labels = label_scores(Counter(truths), Counter(guess for _, guess in cells), right)
    return Scores(
        examples=len(truths),
        failed=len(pairs) - len(cells),
        accuracy=within[1],
        top_k=within,
        macro_f1=fmean(scores.f1 for scores in labels.values()),
        labels=labels,
        confusions=commonest_confusions(Counter(cell for cell in cells if cell[0] != cell[1])),
        latency_ms=latency_of(predictions),
    )


def top_k_shares(
    pairs: Sequence[tuple[Collection[str], Prediction]], top_k: int
) -> dict[int, float]:
    """For each k, the share of examples that have a label among the first k."""
    depth = min(top_k, max(len(prediction.labels) for _, prediction in pairs))
    return {
        k: fmean(any(label in truth for label in guess.labels[:k]) for truth, guess in pairs)
        for k in range(1, depth + 1)
    }


def label_scores(
    actual: Counter[str], chosen: Counter[str], right: Counter[str]
) -> dict[str, LabelScores]:
    return {
        label: LabelScores(
            examples=actual[label],
            precision=right[label] / chosen[label] if chosen[label] else None,
            recall=right[label] / actual[label] if actual[label] else None,
            f1=2 * right[label] / (actual[label] + chosen[label]),
        )
        for label in sorted(actual | chosen, key=lambda label: (-actual[label], label))
    }


def commonest_confusions(counts: Counter[tuple[str | None, str | None]]) -> list[Confusion]:
    mistakes = [Confusion(*cell, count) for cell, count in counts.items()]
    mistakes.sort(key=lambda each: (-each.count, each.label or "", each.predicted or ""))
    return mistakes[:_MOST_CONFUSIONS]


def latency_of(predictions: Sequence[Prediction]) -> dict[str, float]:
    """By nearest rank, so that each figure is a time that was measured."""
    ordered = sorted(prediction.seconds * 1e3 for prediction in predictions if prediction.labels)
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
