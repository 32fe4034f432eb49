"""From the extension's call to its answer, against a direct socket call for the same text."""

import statistics
import sys
import time
from collections.abc import Callable
from itertools import chain

from tools.bars import Bars
from tools.chromium import chromium, extension_id
from tools.reference_data import reference_folder
from tools.sandbox import Sandbox, temporary_sandbox

_ROUNDS, _CALLS = 15, 40
_SENTENCE = "Le gouvernement a présenté hier soir un nouveau projet de loi sur les transports. "
_CASES = {
    "Topics, a host": ("page_topics_v2", "espn com"),
    "language, a sentence": ("language", _SENTENCE),
    "language, a page": ("language", _SENTENCE * 48),
}
# The browser's clock moves in jittered steps of 0.1 ms, so its median is good to half of that.
_IN_THE_BROWSER = """async ([method, target, text, count]) => {
    window.guide ??= new (await import("./guide.js")).Guide();
    const calls = [];
    while (calls.length < count) {
        const start = performance.now();
        const answer = await guide
            .call(method, { target, text })
            .then((reply) => reply.categories[0].label, (error) => error.name);
        calls.push([performance.now() - start, answer]);
    }
    return calls;
}"""

Calls = list[tuple[float, str]]
"""Each call's milliseconds, and its best label or its error."""


def _direct(sandbox: Sandbox, target: str, text: str) -> Calls:
    calls = []
    for _ in range(_CALLS):
        start = time.perf_counter()
        result = sandbox.client.classify(target, text)
        calls.append(((time.perf_counter() - start) * 1000, result.categories[0].label))
    return calls


def _medians(*ways: Callable[[], Calls]) -> list[tuple[float, set[str]]]:
    """Each way's median, and every answer that it gave."""
    rounds = [[way() for way in ways] for _ in range(_ROUNDS + 1)][1:]  # The first warms up.
    return [
        (statistics.median(duration for duration, _ in calls), {answer for _, answer in calls})
        for calls in (list(chain(*turns)) for turns in zip(*rounds, strict=True))
    ]


def main() -> None:
    bars = Bars()
    with temporary_sandbox() as sandbox, chromium() as (browser, profile):
        sandbox.start().client.add("page_topics_v2", reference_folder() / "topics" / "v5")
        options = ["--extension-id", extension_id(), "--user-data-dir", str(profile)]
        sandbox.guide("browser", "install", *options, check=True)
        page = browser.new_page()
        page.goto(f"chrome-extension://{extension_id()}/popup.html")

        def compare(name: str, target: str, text: str) -> None:
            (direct, expected), (extension, answers), (browser_alone, _) = _medians(
                lambda: _direct(sandbox, target, text),
                lambda: page.evaluate(_IN_THE_BROWSER, ["Classify", target, text, _CALLS]),
                # The host refuses this at once, which leaves the browser's share.
                lambda: page.evaluate(_IN_THE_BROWSER, ["Absent", target, text, _CALLS]),
            )
            if answers != expected:
                sys.exit("The answers differ.")
            print(f"{name}: {direct:.2f} ms direct, {extension:.2f} ms from the extension")
            print(f"  the browser's share is {browser_alone:.2f} ms")
            bars.at_most("  extension / direct", extension / direct, 5)

        for name, (target, text) in _CASES.items():
            compare(name, target, text)
    sys.exit(bars.exit_status)


if __name__ == "__main__":
    main()
