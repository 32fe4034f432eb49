"""DistilBERT SST-2 through the socket, against transformers, ONNX Runtime and OpenVINO in process.

Usage: python -m tools.bench_checkpoints [--threads N]
Needs torch, transformers and openvino.
"""

import argparse
import random
import re
import statistics
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from pydoc_data.topics import topics
from typing import Any

import numpy as np
import psutil

from guide._hub import HubModel, downloaded
from tools import tiny_models
from tools.bars import Bars
from tools.sandbox import Sandbox, temporary_sandbox, wait_for

Scorer = Callable[[Sequence[str]], list[float]]
"""Gives each text's score for POSITIVE."""

MODEL = "distilbert/distilbert-base-uncased-finetuned-sst-2-english"
BATCH = 16
_PIPELINE_START = """
import sys, psutil, torch, transformers
torch.set_num_threads(int(sys.argv[2]))
pipeline = transformers.pipeline("text-classification", sys.argv[1])
print(pipeline("A fine film."), flush=True)
pipeline(sys.argv[3:])
print(psutil.Process().memory_info().rss, flush=True)
"""
_OPENINGS = ("I went with my sister, and", "To be honest,", "After all the talk,", "In the end")
_SUBJECTS = ("the film", "the hotel", "her second novel", "the new phone", "the soup", "the staff")
_VERDICTS = (
    *("was a delight", "was a waste of money", "was better than I had feared", "was not bad"),
    *("was much as expected", "left me cold", "could have been worse", "never quite worked"),
)
_JOINTS = (", but", ", and", ", although", "; on the other hand")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--threads", type=int, default=1)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--texts", type=int, default=400, help="for int8's labels, of each kind")
    arguments = parser.parse_args()
    threads, bars = arguments.threads, Bars()

    with downloaded(HubModel(MODEL), lambda _: None) as folder, temporary_sandbox() as home:
        settings = f'[defaults]\nnum_threads = {threads}\n[targets.int8]\nprecision = "int8"\n'
        home.configure(settings)
        home.start()
        _report_preparing(bars, home, folder)
        home.client.add("int8", folder)
        ours = {target: _through_socket(home, target) for target in ("exact", "int8")}
        _report_start(bars, home, folder, threads)

        scorers = ours | _peers(folder, threads)
        one_by_one = [[text] for text in reviews(2 * BATCH)]
        _report_speed(bars, "One call at a time", scorers, one_by_one, arguments.rounds)
        mixed = [
            " ".join(text.split()[: 5 + index * 7 % 30])
            for index, text in enumerate(reviews(2 * BATCH, 3))
        ]
        batches = [mixed[:BATCH], mixed[BATCH:]]
        _report_speed(bars, f"Batches of {BATCH} mixed lengths", scorers, batches, arguments.rounds)
        _report_labels(bars, "reviews", ours, reviews(arguments.texts))
        _report_labels(bars, "neutral sentences", ours, neutral_sentences(arguments.texts))
    sys.exit(bars.exit_status)


def reviews(count: int, clauses: int = 2) -> list[str]:
    """Mixed verdicts, of about 25 tokens."""
    choose = random.Random(0).choice

    def clause(joint: str) -> str:
        return f"{joint} {choose(_SUBJECTS)} {choose(_VERDICTS)}"

    joints = (
        [choose(_OPENINGS), *(choose(_JOINTS) for _ in range(clauses - 1))] for _ in range(count)
    )
    return ["".join(map(clause, each)) + "." for each in joints]


def neutral_sentences(count: int) -> list[str]:
    """From Python's own manual. They have no sentiment, so their labels tip easily."""
    prose = " ".join(" ".join(topics.values()).split())
    sentences = sorted(set(re.findall(r"(?<=\. )[A-Z][a-z ,]{70,160}\.", prose)))
    return random.Random(0).sample(sentences, min(count, len(sentences)))


def _through_socket(home: Sandbox, target: str) -> Scorer:
    def score(texts: Sequence[str]) -> list[float]:
        answers: Sequence[Any] = (
            [home.client.classify(target, texts[0])]
            if len(texts) == 1
            else home.client.classify_batch(target, texts).outcomes
        )
        return [c.score for each in answers for c in each.categories if c.label == "POSITIVE"]

    return score


def _peers(folder: Path, threads: int) -> dict[str, Scorer]:
    """ONNX Runtime and OpenVINO run the same plain export, on padded batches."""
    sys.modules["openvino.tools.ovc"] = None  # type: ignore[assignment]  # It sends telemetry.
    import openvino
    import torch
    import transformers

    from targets.onnx.session import onnxruntime  # type: ignore[attr-defined]

    torch.set_num_threads(threads)
    pipeline: Any = transformers.pipeline("text-classification", str(folder))
    names = ["input_ids", "attention_mask"]

    def tokenized(texts: Sequence[str]) -> dict[str, Any]:
        tokens = pipeline.tokenizer(list(texts), padding=True, return_tensors="np")
        return {name: tokens[name] for name in names}

    def from_logits(run: Callable[[dict[str, Any]], Any]) -> Scorer:
        return lambda texts: [1 / (1 + np.exp(no - yes)) for no, yes in run(tokenized(texts))[0]]

    def by_pipeline(texts: Sequence[str]) -> list[float]:
        results = pipeline(list(texts), top_k=None, batch_size=len(texts))
        return [c["score"] for each in results for c in each if c["label"] == "POSITIVE"]

    with tempfile.TemporaryDirectory() as scratch:
        export = f"{scratch}/model.onnx"
        example = tuple(map(torch.tensor, tokenized(["A fine film.", "No."]).values()))
        axes = {name: {0: "texts", 1: "tokens"} for name in names}
        torch.onnx.export(
            pipeline.model, example, export, input_names=names, dynamic_axes=axes, dynamo=False
        )
        settings = onnxruntime.SessionOptions()
        settings.intra_op_num_threads = threads
        session = onnxruntime.InferenceSession(export, settings)
        hints = {"INFERENCE_NUM_THREADS": threads, "INFERENCE_PRECISION_HINT": "f32"}
        compiled = openvino.Core().compile_model(export, "CPU", hints)
    return {
        "transformers": by_pipeline,
        "ONNX Runtime": from_logits(lambda inputs: session.run(None, inputs)),
        "OpenVINO": from_logits(compiled),
    }


def _report_speed(
    bars: Bars,
    title: str,
    scorers: Mapping[str, Scorer],
    calls: Sequence[Sequence[str]],
    rounds: int,
) -> None:
    times: dict[str, list[float]] = {name: [] for name in scorers}
    answers = {name: [scorer(texts) for texts in calls] for name, scorer in scorers.items()}
    for name in scorers.keys() - {"int8"}:
        np.testing.assert_allclose(answers[name], answers["transformers"], atol=1e-4, err_msg=name)
    for _ in range(rounds):
        for texts in calls:
            for name, scorer in scorers.items():
                start = time.perf_counter()
                scorer(texts)
                times[name].append((time.perf_counter() - start) / len(texts))
    medians = {name: statistics.median(values) for name, values in times.items()}
    print(f"{title}, ms a text:", ", ".join(f"{n} {t * 1e3:.1f}" for n, t in medians.items()))
    for peer, bar in {"transformers": 1.6, "ONNX Runtime": 0.95, "OpenVINO": 0.95}.items():
        bars.at_least(f"  exact's speed over {peer}", medians[peer] / medians["exact"], bar)
    bars.at_least("  int8's speed over exact", medians["exact"] / medians["int8"], 1.4)


def _report_labels(bars: Bars, kind: str, ours: Mapping[str, Scorer], texts: list[str]) -> None:
    exact, int8 = np.array(ours["exact"](texts)), np.array(ours["int8"](texts))
    errors = np.abs(exact - int8)
    print(f"int8 on {len(texts)} {kind}: off by {errors.mean():.4f}, at worst {errors.max():.2f}")
    bars.at_least("  share with the same label", np.mean((exact > 0.5) == (int8 > 0.5)), 0.98)


def _report_preparing(bars: Bars, home: Sandbox, folder: Path) -> None:
    """Adds the model, while another target is kept busy."""
    home.drop("other.tflite", tiny_models.bert_classifier())
    home.wait_until("other", lambda target: target.version)
    assert home.process is not None
    daemon, peak, slowest = psutil.Process(home.process.pid), 0, 0.0
    adding = threading.Thread(target=home.client.add, args=("exact", folder))
    adding.start()
    while adding.is_alive():
        start = time.perf_counter()
        home.client.classify("other", "hello")
        slowest = max(slowest, time.perf_counter() - start)
        peak = max(peak, *map(_peak_memory, daemon.children()))
        time.sleep(0.01)
    size = (folder / "model.safetensors").stat().st_size
    print(f"Preparing: {peak / 1e6:.0f} MB; another target's slowest answer {slowest * 1e3:.0f} ms")
    bars.at_most("  peak over the checkpoint's size", peak / size, 3)


def _peak_memory(process: psutil.Process) -> int:
    try:
        found = re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{process.pid}/status").read_text())
    except OSError:  # It has just ended.
        return 0
    return int(found[1]) * 1024 if found else 0


def _report_start(bars: Bars, home: Sandbox, folder: Path, threads: int) -> None:
    settings = home.paths.config.read_text()
    ours, theirs = [], []
    for _ in range(3):
        home.configure(f"{settings}[targets.exact]\nidle_unload_seconds = 0.125\n")
        home.wait_until("exact", lambda target: target.state == "idle")
        home.configure(settings)
        wait_for(lambda: "0.125" not in home.guide("config").stdout)
        start = time.perf_counter()
        home.client.classify("exact", "A fine film.")
        seconds = time.perf_counter() - start
        home.client.classify_batch("exact", reviews(BATCH))
        worker = psutil.Process(home.wait_until("exact", lambda target: target.pid).pid)
        ours.append((seconds, worker.memory_info().rss))

        start = time.perf_counter()
        command = [
            sys.executable,
            "-c",
            _PIPELINE_START,
            str(folder),
            str(threads),
            *reviews(BATCH),
        ]
        with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as peer:
            assert peer.stdout is not None
            peer.stdout.readline()
            theirs.append((time.perf_counter() - start, int(peer.stdout.readline())))
    (seconds, memory), (peer_seconds, peer_memory) = np.median([ours, theirs], axis=1)
    print(f"First answer: {seconds:.2f} s, pipeline {peer_seconds:.1f} s")
    bars.at_most("  share of the pipeline's", seconds / peer_seconds, 0.2)
    print(f"Resident: {memory / 1e6:.0f} MB, pipeline {peer_memory / 1e6:.0f} MB")
    bars.at_most("  share of the pipeline's", memory / peer_memory, 0.5)


if __name__ == "__main__":
    main()
