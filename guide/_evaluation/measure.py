"""Runs models over examples, and scores them."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from guide._errors import EmptyOrInvalidInput
from guide._evaluation.examples import Example
from guide._evaluation.label_sets import DEFAULT_THRESHOLD, is_exact, score_sets
from guide._evaluation.metrics import Comparison, Prediction, Scores, compare, score
from guide._evaluation.model import MeasuredModel, OwnLabels, Predictor, TextPredictor
from guide._tables.labelled import Notify
from guide._tables.several_labels import LabelCells
from guide._tables.table import label_key
from guide._tasks.classify import Classify

# Models take turns, so that a busy moment slows both, but not so often that caches stay cold.
_TURN_EXAMPLES = 32
_WARM_UP_EXAMPLES = 8
_MOST_LABELS_LISTED = 8
_SAMPLED_EXAMPLES = 32
# The scores of a quantised softmax add up to 1 only roughly.
_ROUNDING = 0.05
_LEAST_SCORE_KEPT = 0.01


@dataclass(frozen=True)
class Measurement:
    model: MeasuredModel
    scores: Scores
    is_right: list[bool]
    own_labels: OwnLabels | None

    def compared_with(self, other: "Measurement") -> Comparison:
        return compare(self.is_right, other.is_right)


def text_predictors(
    models: Sequence[MeasuredModel], examples: Sequence[Example], own_labels: OwnLabels | None
) -> list[Predictor]:
    """Beside a model that needs `own_labels`, one that was trained on the data's keeps its own."""
    if not own_labels or len(models) == 1:
        return [TextPredictor(model, own_labels) for model in models]
    wanted = set(map(label_key, own_labels.labels))
    are_trained = [
        Classify.needs in model.info.tasks
        and not wanted.isdisjoint(map(label_key, _labels_of(TextPredictor(model), examples)))
        for model in models
    ]
    return [
        TextPredictor(model, None if is_trained and not all(are_trained) else own_labels)
        for model, is_trained in zip(models, are_trained, strict=True)
    ]


def default_threshold(predictors: Sequence[Predictor], examples: Sequence[Example]) -> float | None:
    """One is needed where a model's scores are independent, and no best label could be right."""
    for predictor in predictors:
        if not isinstance(predictor, TextPredictor):  # A graph's scores may be on any scale.
            continue
        known = _labels_of(predictor, examples)
        none = _label_for_none(examples, known)
        unusual = [each for each in examples if len(each.labels) != 1 or each.label == none]
        sample = [*unusual[:_SAMPLED_EXAMPLES], *examples[:_SAMPLED_EXAMPLES]]
        if (unusual or len(known) == 1) and _has_independent_scores(predictor, sample):
            return DEFAULT_THRESHOLD
    return None


def _has_independent_scores(predictor: Predictor, sample: Sequence[Example]) -> bool:
    """Told from the answers, since few formats say so."""
    rows = [row for each in sample if (row := predictor.predict(each.content, top_k=0).scores)]
    are_chances = all(0 <= score <= 1 for row in rows for score in row)
    return are_chances and any(len(row) == 1 or abs(sum(row) - 1) > _ROUNDING for row in rows)


def _label_for_none(examples: Sequence[Example], known: set[str]) -> str | None:
    """Such as `clean`: the only label that the model lacks, if it is never beside another."""
    if not all(example.labels for example in examples):
        return None  # The data has its own way to say none, so this is a real label.
    keys = set(map(label_key, known))
    odd = [each for each in examples if not keys.issuperset(map(label_key, each.labels))]
    is_one = len({tuple(map(label_key, each.labels)) for each in odd}) == 1
    return odd[0].label if is_one and len(odd[0].labels) == 1 else None


def measure(
    predictors: Sequence[Predictor],
    examples: Sequence[Example],
    top_k: int,
    *,
    threshold: float | None,
    cells: LabelCells,
    notify: Notify,
    show_progress: Callable[[int], None],
) -> list[Measurement]:
    """With a `threshold`, a model gives a text any number of labels. Without, its best one."""

    def predict(predictor: Predictor, example: Example) -> Prediction:
        if threshold is None:
            return predictor.predict(example.content, top_k)
        made = predictor.predict(example.content, top_k=0)
        # A model may have thousands of labels, nearly all with scores that no threshold lets by.
        kept = max(top_k, sum(each >= min(threshold, _LEAST_SCORE_KEPT) for each in made.scores))
        return replace(made, labels=made.labels[:kept], scores=made.scores[:kept])

    allows_none = threshold is not None
    truths = [_truths_for(each, examples, cells, notify, allows_none) for each in predictors]
    for predictor in predictors:
        for example in examples[:_WARM_UP_EXAMPLES]:
            predict(predictor, example)

    predictions: list[list[Prediction]] = [[] for _ in predictors]
    for start in range(0, len(examples), _TURN_EXAMPLES):
        turn = examples[start : start + _TURN_EXAMPLES]
        for predictor, made in zip(predictors, predictions, strict=True):
            made += (predict(predictor, example) for example in turn)
        show_progress(start + len(turn))

    for predictor, made in zip(predictors, predictions, strict=True):
        if failed := [at for at, each in enumerate(made) if each.failure]:
            content = examples[failed[0]].content
            first = f"number {failed[0] + 1}" if isinstance(content, str) else content
            notify(
                f"{predictor.model.name} failed on {len(failed):,} examples, first on {first}. "
                f"{made[failed[0]].failure}"
            )
    return [
        _result(predictor, expected, made, top_k, threshold)
        for predictor, expected, made in zip(predictors, truths, predictions, strict=True)
    ]


def _truths_for(
    predictor: Predictor,
    examples: Sequence[Example],
    cells: LabelCells,
    notify: Notify,
    allows_none: bool,
) -> list[list[str]]:
    """Each example's labels, as this model spells them."""
    name, known = predictor.model.name, _labels_of(predictor, examples)
    by_key = {label_key(name): label for name, label in predictor.other_names(known).items()}
    by_key |= {label_key(label): label for label in known}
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
    if not allows_none:
        if strangers:
            notify(
                f"{name} does not know the label of {strangers:,} examples. They count as wrong."
            )
    elif none := _label_for_none(examples, known):
        notify(f"{name} has no label {none[:60]!r}, so that is taken to mean none of its labels.")
        truths = [[label for label in labels if label in known] for labels in truths]
    elif missed := sum(not known.issuperset(labels) for labels in truths):
        notify(
            f"{name} does not know a label of {missed:,} examples. They count as wrong. "
            "If a label means none at all, say so as in `--rename clean=`."
        )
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
    predictor: Predictor,
    accepted: list[list[str]],
    predictions: list[Prediction],
    top_k: int,
    threshold: float | None,
) -> Measurement:
    model = predictor.model
    if threshold is not None:
        is_right = [is_exact(*pair, threshold) for pair in zip(accepted, predictions, strict=True)]
        return Measurement(
            model,
            score_sets(accepted, predictions, threshold, top_k),
            is_right,
            predictor.own_labels,
        )
    # Of an example's several labels, the one that the model ranks highest counts.
    truths = [
        next((label for label in made.labels if label in right), right[0])
        for right, made in zip(accepted, predictions, strict=True)
    ]
    is_right = [truth == made.best for truth, made in zip(truths, predictions, strict=True)]
    return Measurement(model, score(truths, predictions, top_k), is_right, predictor.own_labels)
