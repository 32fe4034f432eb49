"""Runs models over examples, and scores them."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from guide._errors import EmptyOrInvalidInput
from guide._evaluation.examples import Example
from guide._evaluation.metrics import Comparison, Prediction, Scores, compare, score
from guide._evaluation.model import MeasuredModel, Predictor
from guide._tables.labelled import Notify
from guide._tables.several_labels import LabelCells
from guide._tables.table import label_key

# Models take turns, so that a busy moment slows both, but not so often that caches stay cold.
_TURN_EXAMPLES = 32
_WARM_UP_EXAMPLES = 8
_MOST_LABELS_LISTED = 8


@dataclass(frozen=True)
class Measurement:
    model: MeasuredModel
    scores: Scores
    is_right: list[bool]

    def compared_with(self, other: "Measurement") -> Comparison:
        return compare(self.is_right, other.is_right)


def measure(
    predictors: Sequence[Predictor],
    examples: Sequence[Example],
    top_k: int,
    *,
    cells: LabelCells,
    notify: Notify,
    show_progress: Callable[[int], None],
) -> list[Measurement]:
    truths = [_truths_for(predictor, examples, cells, notify) for predictor in predictors]
    for predictor in predictors:
        for example in examples[:_WARM_UP_EXAMPLES]:
            predictor.predict(example.content, top_k)

    predictions: list[list[Prediction]] = [[] for _ in predictors]
    for start in range(0, len(examples), _TURN_EXAMPLES):
        turn = examples[start : start + _TURN_EXAMPLES]
        for predictor, made in zip(predictors, predictions, strict=True):
            made += (predictor.predict(example.content, top_k) for example in turn)
        show_progress(start + len(turn))

    return [
        _result(predictor.model, expected, made, top_k, notify)
        for predictor, expected, made in zip(predictors, truths, predictions, strict=True)
    ]


def _truths_for(
    predictor: Predictor, examples: Sequence[Example], cells: LabelCells, notify: Notify
) -> list[list[str]]:
    """Each example's labels, as this model spells them."""
    name, known = predictor.model.name, _labels_of(predictor, examples)
    by_key = {label_key(label): label for label in known}
    given = {label for example in examples for label in example.labels}
    cells.check(given, known)
    spelling = {
        label: label if label in known else by_key.get(label_key(label), label) for label in given
    }
    truths = [[spelling[label] for label in example.labels] for example in examples]
    strangers = sum(map(known.isdisjoint, truths))
    if strangers == len(examples):
        more = ", ..." if len(known) > _MOST_LABELS_LISTED else ""
        raise EmptyOrInvalidInput(
            f"No example has a label that {name} knows. It answers "
            f"{', '.join(sorted(known)[:_MOST_LABELS_LISTED])}{more}. Check --label-column, "
            "translate with --rename OLD=NEW, or name a tensor model's classes with --classes."
        )
    if strangers:
        notify(f"{name} does not know the label of {strangers:,} examples. They count as wrong.")
    return truths


def _labels_of(predictor: Predictor, examples: Sequence[Example]) -> set[str]:
    first_failure = None
    for example in examples:
        prediction = predictor.predict(example.content, top_k=0)
        if prediction.labels:
            return set(prediction.labels)
        first_failure = first_failure or prediction.failure
    raise EmptyOrInvalidInput(f"{predictor.model.name} failed on every example. {first_failure}")


def _result(
    model: MeasuredModel,
    accepted: list[list[str]],
    predictions: list[Prediction],
    top_k: int,
    notify: Notify,
) -> Measurement:
    failures = [(n, made.failure) for n, made in enumerate(predictions, 1) if made.failure]
    if failures:
        number, reason = failures[0]
        notify(
            f"{model.name} failed on {len(failures):,} examples, first on number {number}. {reason}"
        )
    # Of an example's several labels, the one that the model ranks highest counts.
    truths = [
        next((label for label in made.labels if label in right), right[0])
        for right, made in zip(accepted, predictions, strict=True)
    ]
    is_right = [truth == made.best for truth, made in zip(truths, predictions, strict=True)]
    return Measurement(model, score(truths, predictions, top_k), is_right)
