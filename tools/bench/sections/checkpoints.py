"""DistilBERT and MiniLM through the socket, beside transformers, ONNX Runtime and OpenVINO."""

import time
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from functools import partial
from itertools import cycle

import numpy as np

from tools import tiny_models
from tools.bench import models, texts
from tools.bench.contestants import ONE_THREAD, Calls, Contestant, Guide, start_guide, start_runtime
from tools.bench.models import Model
from tools.bench.processes import peak_mb, tree
from tools.bench.race import Referee, Timings, Turn, race, timed
from tools.bench.report import OURS, Report, Row, speed_header, table
from tools.home import Home, temporary_home

_BATCH = 16
_SINGLE_ROUNDS, _BATCH_ROUNDS = 24, 5
_LABELLED_TEXTS = 200
_INT8 = "int8"
_BARS = {"transformers": 1.6, "ONNX Runtime": 0.95, "OpenVINO": 0.95}


def measure(report: Report) -> str:
    distilbert, minilm = models.distilbert(), models.minilm()
    speeds: list[Row] = []
    with temporary_home() as home:
        home.configure(f'{ONE_THREAD}[targets.{_INT8}]\nprecision = "int8"\n')
        details = _prepare(report, home.start(), distilbert)
        exact = Guide(home, distilbert.target)
        int8 = exact.beside(_INT8, distilbert.path)
        for case, timings in _races(report, distilbert, {OURS: exact, _INT8: int8}).items():
            speeds.append(report.speed_row(case, timings, distilbert.peers))
            for peer, bar in _BARS.items():
                speed = timings.speed(OURS, over=peer)
                report.bars.at_least(f"{case}: speed over {peer}", speed, bar)
            gain = timings.speed(_INT8, over=OURS)
            report.bars.at_least(f"{case}: int8's speed over exact", gain, 1.4)
        count = report.rounds(_LABELLED_TEXTS)
        details += _compare_labels(report, "generated reviews", texts.reviews(count), exact, int8)
        neutral = texts.neutral_sentences(count)
        details += _compare_labels(report, "sentences of Python's manual", neutral, exact, int8)
    with start_guide(minilm) as ours:
        for case, timings in _races(report, minilm, {OURS: ours}).items():
            speeds.append(report.speed_row(case, timings, minilm.peers))
    return f"{table(speed_header(minilm.peers), speeds)}\n\n{table(['DistilBERT', ''], details)}"


def _races(report: Report, model: Model, ours: Mapping[str, Guide]) -> dict[str, Timings]:
    mixed = texts.batches(texts.reviews_of_mixed_lengths(2 * _BATCH), _BATCH)
    cases = {
        f"{model.name}, one text a call": (
            [texts.batches(pair, 1) for pair in texts.batches(model.texts, 2)],
            _SINGLE_ROUNDS,
        ),
        f"{model.name}, a batch of {_BATCH}": ([[batch] for batch in mixed], _BATCH_ROUNDS),
    }
    with ExitStack() as stack:
        peers = {name: stack.enter_context(start_runtime(name, model)) for name in model.peers}
        contestants: dict[str, Contestant] = {**peers, **ours}
        return {
            case: race(
                {name: partial(_next, each, cycle(turns)) for name, each in contestants.items()},
                report.rounds(rounds),
                Referee(model.agreement),
                unchecked=[_INT8],  # Its labels have a bar of their own.
            )
            for case, (turns, rounds) in cases.items()
        }


def _next(contestant: Contestant, turns: Iterator[Calls]) -> Turn:
    return contestant.turn(next(turns))


def _compare_labels(
    report: Report, kind: str, sample: Sequence[str], *ours: Guide
) -> Sequence[Row]:
    exact, int8 = (
        np.array([scores["POSITIVE"] for scores in each.turn([sample]).answers]) for each in ours
    )
    same, errors = float(np.mean((exact > 0.5) == (int8 > 0.5))), np.abs(exact - int8)
    report.bars.at_least(f"DistilBERT, {kind}: share where int8 keeps the label", same, 0.98)
    cell = f"Scores off by {errors.mean():.3f}, at worst {errors.max():.2f}"
    return [[f"int8 on {len(sample)} {kind}", cell]]


def _prepare(report: Report, home: Home, model: Model) -> list[Row]:
    """Adds the model, while another target is kept busy."""
    home.drop("other.tflite", tiny_models.bert_classifier())
    home.wait_until("other", lambda target: target.version)
    other, peak, slowest = Guide(home, "other"), 0.0, 0.0
    other.turn([["hello"]])
    with ThreadPoolExecutor() as pool:
        adding = pool.submit(timed, partial(home.client.add, model.target, model.path))
        while not adding.done():
            slowest = max(slowest, other.turn([["hello"]]).seconds)
            peak = max(peak, *(peak_mb(process.pid) for process in tree(home.pid)))
            time.sleep(0.01)
    size = (model.path / "model.safetensors").stat().st_size / 1e6
    report.bars.at_most("DistilBERT, preparing: peak memory over its size", peak / size, 3)
    return [
        ["Adding and preparing it", f"{adding.result()[0]:.1f} s, with a peak of {peak:.0f} MB"],
        ["Another target's slowest answer meanwhile", f"{slowest * 1e3:.0f} ms"],
    ]
