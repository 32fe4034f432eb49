"""Rebuilds the built-in language model. Usage: python -m tools.train_language [-o FILE]"""

import argparse
import sys
from collections import Counter
from collections.abc import Iterator, Mapping
from pathlib import Path

import numpy as np

import guide
from model_cache.durable import replacing
from targets.memory_image.features import NGRAMS, PAGES, FeatureFunction
from targets.memory_image.learning import Recipe, Trainer
from targets.memory_image.network import Integers
from targets.memory_image.text_network import TextSpec
from tools.language_corpus import read_corpus

Corpus = Mapping[str, Mapping[str, Counter[str]]]

BUILT_IN = Path(guide.__file__).parent / "_builtin" / "language.model"
DOWNLOADS = Path("build/language-data")

RECIPE = Recipe(
    spec=TextSpec(
        functions=[
            FeatureFunction(PAGES, 512),
            FeatureFunction(NGRAMS, 4_093, size=1),
            FeatureFunction(NGRAMS, 9_001, size=2),
            FeatureFunction(NGRAMS, 24_001, size=3),
            FeatureFunction(NGRAMS, 32_003, size=4),
            FeatureFunction(NGRAMS, 33_013, size=5),
        ],
        tokeniser="folded-letters",
        threshold=0.7,
        min_bytes=4,
    ),
    widths=[16] * 6,
    hidden_size=160,
    table_rate=2.0,
    layer_rate=0.003,
    dropout=0.2,
)
_STEPS = 4_000
_STEPS_PER_DRAW = 100
_BATCH = 1_024
_SHORTEST, _LONGEST = 5, 80
# Software repeats its own jargon, so a word's count is flattened by this power.
_DAMPING = 0.7
# Where a phrase could be either, the language that more people write is the better guess.
_WIDELY_WRITTEN = "ar de en es fr hi id it ja nl pl pt ru tr zh"
_WIDELY_WRITTEN_WEIGHT = 2


class _Phrases:
    """Makes phrases of one language from random words. No feature spans two, so order is moot."""

    def __init__(self, sources: Mapping[str, Counter[str]]) -> None:
        self._words = np.array([word for words in sources.values() for word in words], object)
        counts = [np.array(list(words.values())) ** _DAMPING for words in sources.values()]
        # The square root keeps a large source from drowning a small one.
        weights = np.concatenate([count / np.sqrt(count.sum()) for count in counts])
        self._chances = weights / weights.sum()

    def draw(self, count: int, random: np.random.Generator) -> Iterator[str]:
        lengths = np.exp(random.uniform(np.log(_SHORTEST), np.log(_LONGEST), count)).astype(int)
        text, start = "", 0
        for length in lengths.tolist():
            while (space := text.find(" ", start + length)) < 0:
                words = random.choice(self._words, 4 * count, p=self._chances)
                text, start = " ".join(words), 0
            yield text[start : start + length]
            start = space + 1


def train(corpus: Corpus, recipe: Recipe = RECIPE, steps: int = _STEPS, seed: int = 0) -> bytes:
    random = np.random.default_rng(seed)
    trainer = Trainer(recipe, list(corpus), random)
    for step, (texts, classes) in zip(range(steps), _batches(corpus, random), strict=False):
        trainer.step(texts, classes, step / steps)
        if step % 500 == 0:
            print(f"step {step:,} of {steps:,}", file=sys.stderr)
    return trainer.image()


def _batches(corpus: Corpus, random: np.random.Generator) -> Iterator[tuple[list[str], Integers]]:
    makers = [_Phrases(sources) for sources in corpus.values()]
    weights = np.where(np.isin(list(corpus), _WIDELY_WRITTEN.split()), _WIDELY_WRITTEN_WEIGHT, 1)
    counts = weights * _STEPS_PER_DRAW * _BATCH // weights.sum()
    classes = np.arange(len(corpus)).repeat(counts)
    while True:
        drawn = zip(makers, counts, strict=True)
        texts = [text for maker, count in drawn for text in maker.draw(count, random)]
        for batch in np.array_split(random.permutation(len(texts)), _STEPS_PER_DRAW):
            yield [texts[index] for index in batch.tolist()], classes[batch]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("-o", "--output", type=Path, default=BUILT_IN)
    parser.add_argument("--downloads", type=Path, default=DOWNLOADS, help="kept between runs")
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    image = train(read_corpus(arguments.downloads), seed=arguments.seed)
    with replacing(arguments.output) as file:
        file.write(image)
    print(f"{arguments.output}: {len(image):,} bytes")


if __name__ == "__main__":
    main()
