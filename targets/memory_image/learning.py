"""Makes a classifier from labelled texts, and measures it on texts that it has not seen.

Training is by gradient descent, with the features and layers that will serve the network.
"""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from targets.errors import InvalidInput
from targets.memory_image.executor import TextExecutor
from targets.memory_image.features import NGRAMS, FeatureFunction
from targets.memory_image.model_file import data_store_image, read_model
from targets.memory_image.network import EmbeddingTable, Floats, Integers, Layer, Network
from targets.memory_image.text_network import TextNetwork
from targets.memory_image.text_spec import TextSpec
from targets.memory_image.tokens import TOKENISERS

Example = tuple[str, str]
"""A text and its label."""


@dataclass(frozen=True, kw_only=True)
class Recipe:
    spec: TextSpec
    widths: Sequence[int]
    """Of each function's table."""
    hidden_size: int
    table_rate: float
    layer_rate: float
    dropout: float
    """The share of features hidden from each example, so that no single one is relied on."""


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
    examples: Sequence[Example],
    seed: int = 0,
    report: Callable[[float], None] = lambda done: None,
    *,
    several_labels: bool = False,
) -> Learned:
    """Measure a model trained on most examples, then train on all. `report` gets 0 to 1.

    With `several_labels`, a text is measured once, and any label that it comes with is right.
    Raises InvalidInput if the examples cannot teach anything.
    """
    labels = sorted({label for _, label in examples})
    _check_labels(len(labels), len(examples))
    random = np.random.default_rng(seed)
    kept, held_out = split(examples, random)
    questions = _by_text(held_out) if several_labels else [(t, {label}) for t, label in held_out]
    correct = commonest = 0
    if held_out:
        trial = _train(kept, labels, random, lambda done: report(done / 2))
        correct = _count_correct(trial, questions)
        usual = Counter(label for _, label in kept).most_common(1)[0][0]
        commonest = sum(usual in right for _, right in questions)
    image = _train(examples, labels, random, lambda done: report((1 + done) / 2))
    return Learned(image, labels, len(questions), correct, commonest)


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


def _by_text(examples: Sequence[Example]) -> list[tuple[str, set[str]]]:
    labels = defaultdict(set)
    for text, label in examples:
        labels[text].add(label)
    return list(labels.items())


def _count_correct(image: bytes, questions: Sequence[tuple[str, set[str]]]) -> int:
    """Through the saved bytes and the executor, so that the figure is that of a served model."""
    model = read_model(image)
    results = TextExecutor(model, RECIPE.spec, model.labels).classify([t for t, _ in questions])
    return sum(
        result.labels[int(result.scores.argmax())] in right
        for result, (_, right) in zip(results, questions, strict=True)
    )


class Trainer:
    """Tables learn by Adagrad, which gives rare n-grams long steps. Layers learn by Adam."""

    def __init__(self, recipe: Recipe, labels: Sequence[str], random: np.random.Generator) -> None:
        self._recipe = recipe
        self._labels = labels
        self._random = random
        # Rows start at zero, so that an n-gram that training never saw says nothing.
        tables = [
            EmbeddingTable(np.zeros((function.id_dim, width), np.float32))
            for function, width in zip(recipe.spec.functions, recipe.widths, strict=True)
        ]
        hidden = self._new_layer(sum(recipe.widths), recipe.hidden_size)
        hidden.bias[:] = 0.1  # Else no unit is active on those zeros, and no gradient gets through.
        softmax = self._new_layer(recipe.hidden_size, len(labels))
        self._network = Network(tables, [1] * len(tables), [hidden], softmax)
        self._text_network = TextNetwork(self._network, recipe.spec)
        self._table_learners = [_RowAdagrad(table) for table in tables]
        self._layer_learners = [
            _Adam(array) for array in (hidden.weights, hidden.bias, softmax.weights, softmax.bias)
        ]

    def step(self, texts: Sequence[str], classes: Integers, progress: float) -> None:
        """Learn from one batch. The rates fall to zero as `progress` goes from 0 to 1."""
        batch = self._text_network.lay_out(texts)
        features = self._text_network.extract(batch.characters)
        is_present = features.is_present
        is_present &= self._random.random(is_present.shape, np.float32) >= self._recipe.dropout
        inputs, divisors = self._text_network.average(
            batch, *self._text_network.sum_blocks(features)
        )
        spec = self._recipe.spec
        scales = spec.scales_for(batch.token_bytes) if spec.logit_scales else 1
        input_gradients = self._step_layers(inputs, classes, scales, 1 - progress)

        blocks_per_text = np.diff([*batch.first_blocks, is_present.shape[1]])
        owners = np.arange(len(texts)).repeat(blocks_per_text * is_present.shape[2])
        by_slot = np.split(input_gradients, np.cumsum(self._recipe.widths)[:-1], axis=1)
        for slot, learner in enumerate(self._table_learners):
            kept = np.flatnonzero(is_present[slot])
            learner.step(
                features.ids[slot].take(kept),
                owners.take(kept),
                by_slot[slot] / divisors[:, slot, None],
                self._recipe.table_rate * (1 - progress),
            )

    def image(self) -> bytes:
        """The model as it stands, with quantised tables."""
        tables = [table.quantised() for table in self._network.tables]
        # The served softmax is only precise while the best logit is positive. Centring sees to it.
        weights, bias = self._network.softmax.weights, self._network.softmax.bias
        softmax = Layer(weights - weights.mean(axis=1, keepdims=True), bias - bias.mean())
        network = Network(tables, self._network.features_per_table, self._network.hidden, softmax)
        return data_store_image(network, self._recipe.spec.parameters(network), self._labels)

    def _new_layer(self, inputs: int, outputs: int) -> Layer:
        weights = self._random.standard_normal((inputs, outputs), np.float32)
        return Layer(weights * np.float32(inputs**-0.5), np.zeros(outputs, np.float32))

    def _step_layers(
        self, inputs: Floats, classes: Integers, scales: Floats | int, pace: float
    ) -> Floats:
        """Returns the gradient of the cross-entropy at `inputs`."""
        (hidden,), softmax = self._network.hidden, self._network.softmax
        activations = np.maximum(hidden(inputs), 0)
        logits = softmax(activations) * scales
        # The floor keeps out denormal numbers, which slow every later product.
        errors = np.exp(np.maximum(logits - logits.max(axis=1, keepdims=True), -25))
        errors /= errors.sum(axis=1, keepdims=True)
        errors[np.arange(len(classes)), classes] -= 1
        errors *= scales
        hidden_errors = errors @ softmax.weights.T * (activations > 0)
        input_gradients: Floats = hidden_errors @ hidden.weights.T

        gradients = [inputs.T @ hidden_errors, hidden_errors.sum(axis=0)]
        gradients += [activations.T @ errors, errors.sum(axis=0)]
        for learner, gradient in zip(self._layer_learners, gradients, strict=True):
            learner.step(gradient, self._recipe.layer_rate * pace)
        return input_gradients


class _Adam:
    _MEAN_DECAY, _SQUARE_DECAY = 0.9, 0.99

    def __init__(self, values: Floats) -> None:
        self._values = values
        self._mean = np.zeros(values.shape)
        self._square = np.zeros(values.shape)
        self._steps = 0

    def step(self, gradient: Floats, rate: float) -> None:
        self._steps += 1
        self._mean += (1 - self._MEAN_DECAY) * (gradient - self._mean)
        self._square += (1 - self._SQUARE_DECAY) * (gradient * gradient - self._square)
        mean = self._mean / (1 - self._MEAN_DECAY**self._steps)
        square = self._square / (1 - self._SQUARE_DECAY**self._steps)
        self._values -= rate * mean / (np.sqrt(square) + 1e-6)


class _RowAdagrad:
    """Keeps one sum of squares for each row, and touches only the rows that a batch used."""

    _FIRST_SQUARES = 1e-5

    def __init__(self, table: EmbeddingTable) -> None:
        self._values: NDArray[np.float32] = table.values.view(np.float32)
        self._squares = np.full(table.rows, self._FIRST_SQUARES, np.float32)
        self._places = np.zeros(table.rows, np.intp)

    def step(self, ids: Integers, owners: Integers, gradients: Floats, rate: float) -> None:
        """Each of `ids` receives the row of `gradients` that its owner names."""
        used = np.flatnonzero(np.bincount(ids) > 0)
        self._places[used] = np.arange(len(used))
        places = self._places.take(ids)
        columns = np.ascontiguousarray(gradients.T, np.float64)
        sums = np.array([np.bincount(places, item.take(owners)) for item in columns], np.float32)
        self._squares[used] += (sums * sums).mean(axis=0)
        steps = sums * (rate / np.sqrt(self._squares[used]))
        self._values[used] = self._values.take(used, axis=0) - steps.T
