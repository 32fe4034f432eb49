"""Times language identification through the socket against CLD3 in process, one thread each.

Usage: python -m tools.bench_language
"""

import argparse
import random
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from statistics import mean, median

from guide import Client
from tools.language_corpus import LANGUAGES, todays_tag
from tools.language_peers import android_model, cld3, cuts, declarations
from tools.sandbox import temporary_sandbox
from tools.train_language import BUILT_IN, DOWNLOADS

Identifier = Callable[[Sequence[str]], list[str]]

_CUTS = 4
_ROUNDS = 15
_LEAST_AGREEMENT = 0.5


def _in_one_batch(client: Client, target: str, top_k: int) -> Identifier:
    return lambda texts: [
        (outcome.categories or [])[0].label
        for outcome in client.classify_batch(target, texts, top_k=top_k).outcomes
    ]


def _one_by_one(client: Client, target: str, top_k: int) -> Identifier:
    return lambda texts: [
        client.classify(target, text, top_k=top_k).categories[0].label for text in texts
    ]


def _texts_of(size: int, sources: Sequence[str]) -> list[str]:
    pieces = [piece for source in sources for piece in cuts(source, size, _CUTS)]
    random.Random(0).shuffle(pieces)
    return [piece.encode()[:size].decode(errors="ignore") for piece in pieces]


def _race(title: str, texts: Sequence[str], contestants: dict[str, Identifier]) -> None:
    """The first contestant is the baseline."""
    baseline, *others = contestants
    answers = {name: list(map(todays_tag, run(texts))) for name, run in contestants.items()}
    for name in others:
        if mean(map(str.__eq__, answers[name], answers[baseline])) < _LEAST_AGREEMENT:
            raise SystemExit(f"{name} mostly disagrees with {baseline} on {title}.")
    times: dict[str, list[float]] = {name: [] for name in contestants}
    for _ in range(_ROUNDS):
        for name, run in contestants.items():
            start = time.perf_counter()
            run(texts)
            times[name].append((time.perf_counter() - start) / len(texts) * 1e6)
    typical = {name: median(values) for name, values in times.items()}
    cells = (f"{name} {us:6.1f} ({us / typical[baseline]:.2f})" for name, us in typical.items())
    print(f"{title:18}", *cells, sep="   ", flush=True)


def _growth(client: Client, source: str) -> None:
    for size in (1 << 18, 1 << 20, 1 << 22):
        text = (source.encode() * (size // len(source) + 1))[:size].decode(errors="ignore")
        times = []
        for _ in range(3):
            start = time.perf_counter()
            client.classify("built_in", text)
            times.append(time.perf_counter() - start)
        print(f"one text of {size >> 10:5,} KiB: {median(times) / size * 1e9:.0f} ns a byte")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--downloads", type=Path, default=DOWNLOADS, help="kept between runs")
    parser.add_argument("--top-k", type=int, default=5, help="CLD3 gives only one")
    arguments = parser.parse_args()
    by_language, top_k = declarations(arguments.downloads), arguments.top_k
    sources = [by_language[tag] for tag in LANGUAGES if tag in by_language]
    find_language = cld3().FindLanguage
    models = {"built_in": BUILT_IN, "android": android_model()}

    with temporary_sandbox() as sandbox:
        client = sandbox.start().client
        for target, path in models.items():
            client.add(target, path)
        print(f"Microseconds a text (and as a share of CLD3's), {len(sources) * _CUTS} texts")
        for title, size, call in [
            ("batch, 30 B", 30, _in_one_batch),
            ("batch, 200 B", 200, _in_one_batch),
            ("batch, 2,000 B", 2000, _in_one_batch),
            ("one call, 200 B", 200, _one_by_one),
        ]:
            contestants: dict[str, Identifier] = {
                "CLD3": lambda texts: [find_language(text).language for text in texts],
                **{target: call(client, target, top_k) for target in models},
            }
            _race(title, _texts_of(size, sources), contestants)
        _growth(client, by_language["de"])


if __name__ == "__main__":
    main()
