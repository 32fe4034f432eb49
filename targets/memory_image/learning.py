"""Makes a classifier from labelled texts, and measures it on texts that it has not seen."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from targets.errors import InvalidInput
from targets.memory_image.executor import TextExecutor
from targets.memory_image.features import NGRAMS, FeatureFunction
from targets.memory_image.model_file import read_model
from targets.memory_image.text_network import TextSpec
from targets.memory_image.tokens import TOKENISERS
from targets.memory_image.training import Recipe, Trainer

Example = tuple[str, str]
"""A text and its label."""

RECIPE = Recipe(
    spec=TextSpec(
        functions=[
            FeatureFunction(NGRAMS, 2_003, size=1),
            FeatureFunction(NGRAMS, 5_003, size=2),
            FeatureFunction(NGRAMS, 15_013, size=3),
            FeatureFunction(NGRAMS, 30_011, size=4),
            FeatureFunction(NGRAMS, 40_009, size=5),
        ],
        tokeniser="folded-words",
        min_bytes=1,
    ),
    widths=[16] * 5,
    hidden_size=96,
    table_rate=0.1,
    layer_rate=0.003,
    dropout=0.5,
)
_HELD_OUT_ONE_IN = 5
_BATCH = 32
_EPOCHS = 10
_FEWEST_STEPS, _MOST_STEPS = 300, 20_000
# Of a longer text, each step sees a random stretch of this many characters.
_LONGEST_STRETCH = 2_000
_MOST_LABELS = 5_000


@dataclass(frozen=True)
class Learned:
    image: bytes
    labels: Sequence[str]
    held_out: int
    """How many examples were kept from a trial model, in order to measure it."""
    correct: int
    commonest: int
    """How many of those always giving the commonest label would get right."""


def learn(
    examples: Sequence[Example], seed: int = 0, report: Callable[[float], None] = lambda done: None
) -> Learned:
    """Measure a model trained on most examples, then train on all. `report` gets 0 to 1.

    Raises InvalidInput if the examples cannot teach anything.
    """
    labels = sorted({label for _, label in examples})
    _check_labels(len(labels), len(examples))
    random = np.random.default_rng(seed)
    kept, held_out = split(examples, random)
    correct = commonest = 0
    if held_out:
        trial = _train(kept, labels, random, lambda done: report(done / 2))
        correct = _count_correct(trial, held_out)
        usual = Counter(label for _, label in kept).most_common(1)[0][0]
        commonest = sum(label == usual for _, label in held_out)
    image = _train(examples, labels, random, lambda done: report((1 + done) / 2))
    return Learned(image, labels, len(held_out), correct, commonest)


def split(
    examples: Sequence[Example], random: np.random.Generator
) -> tuple[list[Example], list[Example]]:
    """A fifth of each label is held out. Copies of a text stay together, or they would flatter."""
    tokenise = TOKENISERS[RECIPE.spec.tokeniser]
    copies: dict[bytes, list[Example]] = defaultdict(list)
    for example in examples:
        copies[b" ".join(tokenise(example[0]))].append(example)
    groups = list(copies.values())
    seen: Counter[str] = Counter()
    kept: list[Example] = []
    held_out: list[Example] = []
    for index in random.permutation(len(groups)):
        _, label = groups[index][0]
        seen[label] += 1
        (kept if seen[label] % _HELD_OUT_ONE_IN else held_out).extend(groups[index])
    return kept, held_out


def _check_labels(labels: int, examples: int) -> None:
    if labels < 2:
        raise InvalidInput("Every text has the same label. Add examples of at least one other.")
    if labels > _MOST_LABELS or (labels > 10 and labels > 0.9 * examples):
        raise InvalidInput(
            f"There are {labels:,} labels for {examples:,} texts, which is too many to learn. "
            "Check that the right column holds the labels."
        )


def _train(
    examples: Sequence[Example],
    labels: Sequence[str],
    random: np.random.Generator,
    report: Callable[[float], None],
) -> bytes:
    numbers = {label: number for number, label in enumerate(labels)}
    classes = np.array([numbers[label] for _, label in examples])
    one_epoch = -(-len(examples) // _BATCH)
    steps = max(min(_EPOCHS * one_epoch, _MOST_STEPS), one_epoch, _FEWEST_STEPS)
    trainer = Trainer(RECIPE, labels, random)
    for step, batch in zip(range(steps), _batches(len(examples), random), strict=False):
        texts = [_stretch_of(examples[index][0], random) for index in batch]
        trainer.step(texts, classes[batch], step / steps)
        report((step + 1) / steps)
    return trainer.image()


def _batches(count: int, random: np.random.Generator) -> Iterator[list[int]]:
    while True:
        order = random.permutation(count).tolist()
        yield from (order[start : start + _BATCH] for start in range(0, count, _BATCH))


def _stretch_of(text: str, random: np.random.Generator) -> str:
    if len(text) <= _LONGEST_STRETCH:
        return text
    start = random.integers(len(text) - _LONGEST_STRETCH + 1)
    return text[start : start + _LONGEST_STRETCH]


def _count_correct(image: bytes, examples: Sequence[Example]) -> int:
    """Through the saved bytes and the executor, so that the figure is that of a served model."""
    model = read_model(image)
    results = TextExecutor(model, RECIPE.spec, model.labels).classify([t for t, _ in examples])
    return sum(
        result.labels[int(result.scores.argmax())] == label
        for result, (_, label) in zip(results, examples, strict=True)
    )
