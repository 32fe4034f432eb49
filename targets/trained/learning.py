"""From labelled texts to a head, and what it made of each text that it had not seen."""

import re
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from targets.errors import InvalidInput
from targets.trained.fitting import fit
from targets.trained.head import Head

Example = tuple[str, Sequence[str]]
"""A text and its labels."""
Embed = Callable[[list[str], list[str]], tuple[NDArray[np.float32], NDArray[np.float32]]]
"""The vectors of the texts, and those of the labels' names."""

_MOST_LABELS = 1_000


@dataclass(frozen=True)
class Learned:
    head: Head
    examples: int
    held_out: list[tuple[Sequence[str], dict[str, float]]]
    """The labels of each such example, and the scores of all labels."""


def learn(examples: Sequence[Example], embed: Embed, seed: int, *, independent: bool) -> Learned:
    """Raises InvalidInput, before anything is embedded, if the examples cannot teach."""
    examples = _by_text(examples) if independent else examples
    counts = Counter(label for _, labels in examples for label in labels)
    _check(counts, len(examples), independent)
    labels = sorted(counts)
    truth = np.array([[label in own for label in labels] for _, own in examples])
    # Equal texts are embedded once, so that their vectors are equal to the last bit.
    places = {text: place for place, text in enumerate(dict.fromkeys(t for t, _ in examples))}
    vectors, names = embed(list(places), [as_words(label) for label in labels])
    vectors = vectors[[places[text] for text, _ in examples]]
    fitted = fit(vectors, truth, labels, names, independent=independent, seed=seed)
    held_out = [
        (examples[place][1], dict(zip(labels, scores, strict=True)))
        for place, scores in zip(fitted.held_out, fitted.scores.tolist(), strict=True)
    ]
    return Learned(fitted.head, len(examples), held_out)


def as_words(label: str) -> str:
    return re.sub(r"(?<=\w)[_-](?=\w)", " ", label)


def _by_text(examples: Sequence[Example]) -> list[Example]:
    """Some tables repeat a text for each of its labels. No row of those speaks against another."""
    merged: dict[str, set[str]] = {}
    for text, labels in examples:
        merged.setdefault(text, set()).update(labels)
    return [(text, sorted(labels)) for text, labels in merged.items()]


def _check(counts: Counter[str], examples: int, independent: bool) -> None:
    label, most = counts.most_common(1)[0]
    if most == examples:
        others = "texts without it" if independent else "at least one other"
        raise InvalidInput(f"Every text has the label {label[:60]!r}. Add examples of {others}.")
    if len(counts) > _MOST_LABELS:
        raise InvalidInput(
            f"There are {len(counts):,} labels for {examples:,} texts, and a head can have "
            f"{_MOST_LABELS:,}. Check that the right column holds the labels."
        )
