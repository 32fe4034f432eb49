"""Chrome's Topics model through the socket, beside LiteRT in process on the delivered file.

Every figure is a ratio within this run, from interleaved rounds with one thread each.
"""

import json
import re
import statistics
import sys
import time
from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np
import psutil
from ai_edge_litert.interpreter import Interpreter
from numpy.typing import NDArray

from guide._settings.model import DaemonSettings
from tools.bars import Bars
from tools.reference_data import reference_folder
from tools.sandbox import Sandbox, temporary_sandbox

TARGET = "page_topics_v2"
LENGTH = 128
ROUNDS = 60
BASELINE_HOSTS = 10
BATCH_COPIES = 3
_HOST_NAME = r"[a-z0-9 ]{1,40} (com|org|net|edu|gov|io|[a-z]{2})"

Sample = tuple[str, list[int]]
"""A text, and the token ids that Chromium's library gives it."""


class Baseline:
    """LiteRT with XNNPACK. It is handed token ids, so tokenising costs it nothing."""

    def __init__(self, model: Path) -> None:
        self._interpreter = Interpreter(str(model), num_threads=1)
        self._interpreter.allocate_tensors()
        self._inputs = [details["index"] for details in self._interpreter.get_input_details()]
        self._output = self._interpreter.get_output_details()[0]["index"]

    def scores(self, ids: Sequence[int]) -> NDArray[np.float32]:
        ids_segments_mask = np.zeros((3, 1, LENGTH), np.int32)
        ids_segments_mask[0, 0, : len(ids)] = ids
        ids_segments_mask[2, 0, : len(ids)] = 1
        for index, tensor in zip(self._inputs, ids_segments_mask, strict=True):
            self._interpreter.set_tensor(index, tensor)
        self._interpreter.invoke()
        return np.asarray(self._interpreter.get_tensor(self._output)[0])


def main() -> None:
    topics = reference_folder() / "topics"
    hosts, full = read_samples(topics / "golden_v5.jsonl")
    baseline = Baseline(topics / "v5" / "model.tflite")
    bars = Bars()
    with temporary_sandbox() as daemon:
        daemon.configure("[defaults]\nnum_threads = 1")
        daemon.drop(TARGET, topics / "v5")
        check_answers(daemon.start(), baseline, [*hosts, full])
        measure_speed(daemon, baseline, hosts, full, bars)
        measure_memory(daemon, bars)
    sys.exit(bars.exit_status)


def read_samples(goldens: Path) -> tuple[list[Sample], Sample]:
    """The host names, and one text that just fills the model."""
    with goldens.open() as lines:
        samples = [(row["text"], row["ids"]) for row in map(json.loads, lines)]
    hosts = [(text, ids) for text, ids in samples if re.fullmatch(_HOST_NAME, text)]
    text, (start, *pieces, end) = next(
        host for host in hosts if (LENGTH - 2) % len(host[1][2:]) == 0
    )
    copies = (LENGTH - 2) // len(pieces)
    return hosts, (" ".join([text] * copies), [start, *pieces * copies, end])


def check_answers(daemon: Sandbox, baseline: Baseline, samples: Sequence[Sample]) -> None:
    for text, ids in samples:
        ours = [c.score for c in daemon.client.classify(TARGET, text, top_k=0).categories]
        np.testing.assert_allclose(sorted(ours), np.sort(baseline.scores(ids)), atol=0.05)


def measure_speed(
    daemon: Sandbox, baseline: Baseline, hosts: list[Sample], full: Sample, bars: Bars
) -> None:
    client, texts = daemon.client, [text for text, _ in hosts]
    contestants: dict[str, Callable[[], Sequence[object]]] = {
        # It pads them all to one length, so a few stand for all and the rounds stay short.
        "LiteRT, host names": lambda: [baseline.scores(ids) for _, ids in hosts[:BASELINE_HOSTS]],
        "Classify, host names": lambda: [client.classify(TARGET, text) for text in texts],
        "ClassifyBatch": lambda: client.classify_batch(TARGET, texts * BATCH_COPIES).outcomes,
        "LiteRT, 128 tokens": lambda: [baseline.scores(full[1]) for _ in range(8)],
        "Classify, 128 tokens": lambda: [client.classify(TARGET, full[0]) for _ in range(8)],
    }
    rounds = [[seconds_per_answer(run) for run in contestants.values()] for _ in range(ROUNDS)]
    medians = [statistics.median(column) for column in zip(*rounds, strict=True)]
    for name, seconds in zip(contestants, medians, strict=True):
        print(f"{name:<52}{seconds * 1000:9.3f} ms a text")
    # Ratios are taken round by round, since a shared machine's speed drifts within seconds.
    plain, single, batch, plain_full, ours_full = np.array(rounds).T
    bars.at_least("One call at a time, times as fast", float(np.median(plain / single)), 7)
    bars.at_least("ClassifyBatch, times as fast", float(np.median(plain / batch)), 12)
    bars.at_most("128 tokens, times as slow", float(np.median(ours_full / plain_full)), 1.15)


def seconds_per_answer(run: Callable[[], Sequence[object]]) -> float:
    start = time.perf_counter()
    answers = run()
    return (time.perf_counter() - start) / len(answers)


def measure_memory(daemon: Sandbox, bars: Bars) -> None:
    for _ in range(DaemonSettings().trace_spans):  # So that the ring is full.
        daemon.client.classify(TARGET, "a")
    process = psutil.Process(daemon.pid)
    alone, *workers = (p.memory_info().rss / 1e6 for p in (process, *process.children()))
    bars.at_most("The daemon alone, MB resident", alone, 50)
    bars.at_most("With the model loaded, MB resident", alone + sum(workers), 150)


if __name__ == "__main__":
    main()
