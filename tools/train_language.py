"""Rebuilds the built-in language model. Usage: python -m tools.train_language [-o FILE]"""

import argparse
import sys
from collections.abc import Iterator, Sequence
from itertools import islice
from pathlib import Path

import numpy as np

import guide
from model_cache.durable import replacing
from targets.memory_image.features import NGRAMS, PAGES, FeatureFunction
from targets.memory_image.learning import Recipe, Trainer
from targets.memory_image.network import Integers
from targets.memory_image.text_spec import TextSpec
from tools.language_corpus import LANGUAGES, read_corpus
from tools.language_examples import Source, sources
from tools.language_sources import code_files

BUILT_IN = Path(guide.__file__).parent / "_builtin" / "language.model"
DOWNLOADS = Path("build/language-data")
# `und` comes last, so that each language has the place that Triton's clients know it by.
LABELS = [*LANGUAGES, "und"]

RECIPE = Recipe(
    spec=TextSpec(
        functions=[
            FeatureFunction(PAGES, 512),
            FeatureFunction(NGRAMS, 12_007, size=1),
            FeatureFunction(NGRAMS, 24_001, size=2),
            FeatureFunction(NGRAMS, 44_017, size=3),
            FeatureFunction(NGRAMS, 62_003, size=4),
            FeatureFunction(NGRAMS, 68_023, size=5),
        ],
        tokeniser="folded-prose",
        threshold=0.8,
        min_bytes=3,
        logit_scales=[(3, 0.45), (8, 0.7), (16, 1), (32, 1.3), (64, 1.6)],
    ),
    widths=[16] * 6,
    hidden_size=192,
    table_rate=1.2,
    layer_rate=0.003,
    dropout=0.15,
)
_STEPS = 7_000
_STEPS_PER_DRAW = 50
_BATCH = 1_024


def train(
    examples: Sequence[Source], recipe: Recipe = RECIPE, steps: int = _STEPS, seed: int = 0
) -> bytes:
    random = np.random.default_rng(seed)
    trainer = Trainer(recipe, LABELS, random)
    for step, (texts, classes) in enumerate(islice(_batches(examples, random), steps)):
        trainer.step(texts, classes, step / steps)
        if step % 500 == 0:
            print(f"step {step:,} of {steps:,}", file=sys.stderr)
    return trainer.image()


def _batches(
    examples: Sequence[Source], random: np.random.Generator
) -> Iterator[tuple[list[str], Integers]]:
    weights = np.array([source.weight for source in examples])
    counts = np.ceil(weights / weights.sum() * _STEPS_PER_DRAW * _BATCH).astype(int)
    classes = np.repeat([LABELS.index(source.label) for source in examples], counts)
    while True:
        drawn = zip(examples, counts.tolist(), strict=True)
        texts = [text for source, count in drawn for text in islice(source.texts, count)]
        for batch in np.array_split(random.permutation(len(texts)), _STEPS_PER_DRAW):
            yield [texts[index] for index in batch.tolist()], classes[batch]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("-o", "--output", type=Path, default=BUILT_IN)
    parser.add_argument("--downloads", type=Path, default=DOWNLOADS, help="kept between runs")
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    folder, seed = arguments.downloads, arguments.seed
    image = train(sources(read_corpus(folder), code_files(folder), seed), seed=seed)
    with replacing(arguments.output) as file:
        file.write(image)
    print(f"{arguments.output}: {len(image):,} bytes")


if __name__ == "__main__":
    main()
