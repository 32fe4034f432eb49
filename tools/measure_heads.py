"""Compares the heads of `guide train --on` with the nearest centroid, on the same embeddings.

    python -m tools.measure_heads EMBEDDER_FOLDER embeddings.npz

The texts are the short descriptions in `apt-cache dumpavail`, and their labels are the sections
that Debian's maintainers gave the packages. The second path keeps their embeddings for later runs.
"""

import argparse
import re
import subprocess
import time
from collections import defaultdict
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

import guide
from targets.trained.fitting import fit
from targets.trained.head import unit
from targets.trained.learning import as_words

Array = NDArray[Any]
Figures = dict[str, float]

_TEXTS_A_SECTION, _TESTED = 200, 100
_LABEL_COUNTS = (2, 6, 6, 10, 20)
_CONFIDENCE_BINS = 10


def descriptions() -> dict[str, list[str]]:
    """A fixed sample of each section that has enough different ones."""
    dump = subprocess.run(["apt-cache", "dumpavail"], capture_output=True, text=True, check=True)
    section_of: dict[str, str] = {}
    for package in dump.stdout.split("\n\n"):
        if fields := dict(re.findall(r"^(Description|Section): (.+)", package, re.MULTILINE)):
            section_of.setdefault(fields["Description"], fields["Section"])
    sections = defaultdict(list)
    for text, section in sorted(section_of.items()):
        sections[section].append(text)
    random = np.random.default_rng(0)
    return {
        section: random.choice(texts, _TEXTS_A_SECTION, replace=False).tolist()
        for section, texts in sorted(sections.items())
        if len(texts) >= _TEXTS_A_SECTION
    }


def embed(embedder: Path, cache: Path) -> None:
    model, sections = guide.load(embedder), descriptions()
    vectors = np.array([model.embed(texts).embeddings for texts in sections.values()], np.float32)
    names = np.array(model.embed(map(as_words, sections)).embeddings, np.float32)
    np.savez(cache, sections=list(sections), vectors=vectors, names=names)


def one_label_each(data: dict[str, Array], sizes: Array, picked: Array, named: bool) -> Figures:
    """Labels are as common in the test as in training."""
    vectors, labels = data["vectors"][picked], np.arange(len(picked))
    tested = np.ceil(sizes * _TESTED / sizes.max()).astype(int)
    train = np.concatenate([rows[:size] for rows, size in zip(vectors, sizes, strict=True)])
    test = np.concatenate([rows[-size:] for rows, size in zip(vectors, tested, strict=True)])
    truth, right = labels.repeat(sizes)[:, None] == labels, labels.repeat(tested)
    names = data["sections"][picked].tolist() if named else list(map(str, labels))
    head = fit(train, truth, names, data["names"][picked], independent=False).head
    scores = np.array([head.scores(vector) for vector in test])
    centroids = truth.T @ unit(train) / sizes[:, None]
    nearness = unit(test) @ centroids.T - (centroids**2).sum(axis=1) / 2
    return {
        "head": np.mean(scores.argmax(axis=1) == right),
        "cosine centroid": np.mean((test @ unit(centroids).T).argmax(axis=1) == right),
        "Euclidean centroid": np.mean(nearness.argmax(axis=1) == right),
        "calibration error": calibration_error(scores.max(axis=1), scores.argmax(axis=1) == right),
    }


def some_without_labels(data: dict[str, Array], size: int, picked: Array) -> Figures:
    """Every second section's texts have no label. The figure is micro F1 at 0.5."""
    vectors, labels = data["vectors"][picked], np.arange(0, len(picked), 2)
    truth, right = (np.arange(len(picked)).repeat(n)[:, None] == labels for n in (size, _TESTED))
    train, test = np.concatenate(vectors[:, :size]), np.concatenate(vectors[:, -_TESTED:])
    names = data["sections"][picked[labels]].tolist()
    head = fit(train, truth, names, data["names"][picked[labels]], independent=True).head
    scores = np.array([head.scores(vector) for vector in test])
    inside, outside = unit(truth.T @ unit(train)), unit(~truth.T @ unit(train))

    def f1(given: Array) -> float:
        return float(2 * (given & right).sum() / (given.sum() + right.sum()))

    return {
        "head": f1(scores >= 0.5),
        "cosine centroid": f1(test @ (inside - outside).T > 0),
        "calibration error": calibration_error(scores.ravel(), right.ravel()),
    }


def calibration_error(scores: Array, is_right: Array) -> float:
    """The mean gap between score and share right, over ten bins of scores."""
    bins = (scores * _CONFIDENCE_BINS).astype(int)
    return float(np.abs(np.bincount(bins, scores - is_right)).sum() / len(scores))


def report(title: str, data: dict[str, Array], draws: int, trial: Callable[..., Figures]) -> None:
    results, start = [], time.process_time()
    for seed in range(draws):
        random = np.random.default_rng(seed)
        count = min(_LABEL_COUNTS[seed % len(_LABEL_COUNTS)], len(data["sections"]))
        picked = random.choice(len(data["sections"]), count, replace=False)
        results.append(trial(data | {"vectors": random.permutation(data["vectors"], 1)}, picked))
    means = ", ".join(f"{key} {np.mean([each[key] for each in results]):.3f}" for key in results[0])
    leads = np.array([each["head"] - each["cosine centroid"] for each in results])
    print(
        f"{title}: {means}; at least the cosine centroid in {(leads >= 0).sum()} of {draws}, at "
        f"worst {leads.min():+.3f}; {(time.process_time() - start) / draws:.2f} s each",
        flush=True,
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("embedder", type=Path)
    parser.add_argument("cache", type=Path)
    parser.add_argument("--draws", type=int, default=50, help="of sections and of examples")
    arguments = parser.parse_args()
    if not arguments.cache.exists():
        embed(arguments.embedder, arguments.cache)
    data = dict(np.load(arguments.cache))

    def single(sizes: list[int], named: bool = True) -> Callable[..., Figures]:
        return lambda data, picked: one_label_each(
            data, np.resize(sizes, len(picked)), picked, named
        )

    trials = {f"{size} a label": single([size]) for size in (1, 10, 50)}
    trials |= {f"{size} a label, numbered": single([size], named=False) for size in (10, 50)}
    trials["100, 20, 5 and 1 in turn"] = single([100, 20, 5, 1])
    trials["10 a label, independent"] = lambda data, picked: some_without_labels(data, 10, picked)
    trials["50 a label, independent"] = lambda data, picked: some_without_labels(data, 50, picked)
    for title, trial in trials.items():
        report(title, data, arguments.draws, trial)


if __name__ == "__main__":
    main()
