"""Scores the built-in language model beside Android's and CLD3, on text that none was tuned on.

Usage: python -m tools.language_accuracy [MODEL]
"""

import argparse
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from statistics import mean

from targets.executor import LoadOptions
from targets.memory_image import load
from targets.memory_image.executor import TextExecutor
from targets.memory_image.model_file import map_model
from targets.memory_image.text_spec import read_spec
from tools.language_corpus import LANGUAGES, todays_tag
from tools.language_peers import android_model, cld3, cuts, declarations
from tools.language_web import Row, development_rows, held_out_rows, tally
from tools.train_language import BUILT_IN, DOWNLOADS

Identifier = Callable[[Sequence[str]], list[str]]

_LENGTHS = (20, 50, 200)
_CUTS = 200
_WEAK = 0.9
_NOT_IN_CLD3 = {"or", "tk", "ug"}


def _load(path: Path) -> tuple[Identifier, set[str]]:
    """A model and its languages. Its least length is lifted, so that it guesses as CLD3 does."""
    model = map_model(path)
    spec = replace(read_spec(model.parameters, model.network), min_bytes=0)
    labels = [todays_tag(label) for label in model.labels or ()]
    executor = TextExecutor(model, spec, labels)

    def identify(texts: Sequence[str]) -> list[str]:
        return [labels[result.scores.argmax()] for result in executor.classify(texts)]

    return identify, set(labels) - {"und"}


def _accuracy(identify: Identifier, text: str, language: str, length: int) -> float:
    return identify(cuts(text, length, _CUTS)).count(language) / _CUTS


def _report_confidence(path: Path, texts: Mapping[str, str]) -> None:
    """With the model's threshold and least length, as it serves."""
    known = [tag for tag in LANGUAGES if tag in texts]
    # A tag such as pt-BR or zh-Hant is a variety of a language that it knows.
    unknown = [tag for tag in texts if tag.partition("-")[0] not in LANGUAGES]
    sets = {"Web texts, held out": held_out_rows(), "Web texts, development": development_rows()}
    for length in _LENGTHS:
        sets[f"{len(known)} known languages, {length} characters"] = [
            Row("", tag, cut) for tag in known for cut in cuts(texts[tag], length, _CUTS)
        ]
    for length in _LENGTHS:
        sets[f"{len(unknown)} other languages, {length} characters"] = [
            Row("", "und", cut)
            for tag in unknown
            for cut in filter(None, cuts(texts[tag], length, _CUTS // 10))
        ]
    classify = load(path, LoadOptions()).capabilities["classify"]
    print(f"\n{'':40} texts  right  confident  confidently wrong")
    for name, rows in sets.items():
        total, right, confident, wrong = tally(rows, classify([row.text for row in rows]))
        shares = f"{right / total:6.3f} {confident / total:10.3f} {wrong / total:18.4f}"
        print(f"{name:40}{total:6} {shares}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", type=Path, nargs="?", default=BUILT_IN)
    parser.add_argument("--downloads", type=Path, default=DOWNLOADS, help="kept between runs")
    arguments = parser.parse_args()

    ours, our_languages = _load(arguments.model)
    android, android_languages = _load(android_model())
    find_language = cld3().FindLanguage
    identifiers: dict[str, Identifier] = {
        "built-in": ours,
        "Android": android,
        "CLD3": lambda texts: [todays_tag(find_language(text).language) for text in texts],
    }
    texts = declarations(arguments.downloads)
    shared = sorted(our_languages & android_languages & texts.keys() - _NOT_IN_CLD3)
    print(f"{len(shared)} languages, {_CUTS} cuts of each\n")
    print(f"{'characters':12}", *(f"{length:>6}" for length in _LENGTHS), " 50, upper case")
    for name, identify in identifiers.items():
        scores = [
            mean(_accuracy(identify, texts[tag], tag, length) for tag in shared)
            for length in _LENGTHS
        ]
        scores.append(mean(_accuracy(identify, texts[tag].upper(), tag, 50) for tag in shared))
        print(f"{name:12}", *(f"{score:6.3f}" for score in scores))

    tested = sorted(our_languages & texts.keys())
    each = {tag: _accuracy(ours, texts[tag], tag, 50) for tag in tested}
    weak = ", ".join(f"{tag} {score:.2f}" for tag, score in each.items() if score < _WEAK)
    print(f"\nBuilt-in, under {_WEAK} at 50 characters: {weak}")
    print("Not tested:", *sorted(our_languages - texts.keys()))
    _report_confidence(arguments.model, texts)


if __name__ == "__main__":
    main()
