"""What it costs to have a model at hand: a cold start, memory, and CPU under a light load."""

import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import AbstractContextManager, ExitStack, contextmanager
from dataclasses import dataclass
from functools import partial
from statistics import median

from tools.bench import models, texts
from tools.bench.contestants import (
    ONE_THREAD,
    Contestant,
    Guide,
    Setup,
    start_guide,
    start_runtime,
    start_server,
)
from tools.bench.models import Model
from tools.bench.processes import CpuMeter, resident_mb
from tools.bench.race import Referee, interleave
from tools.bench.report import OURS, Report, Row, table

Starter = Callable[[], AbstractContextManager[Contestant]]

_ROUNDS = 3
_WARM_UP_TEXTS = 16
_PACED_CALLS, _PACE_S = 5, 0.2
_DEFAULTS = f"{OURS}, default settings"
_MEASURES = {"start": "Cold start", "memory": "Memory", "cpu": "CPU at 5 calls a second"}
_HEADER = ("", "", "Cold start, s", "Memory, MB", "CPU at 5 calls a second, % of a core")


@dataclass(frozen=True)
class _Life:
    start: float
    memory: float
    memory_of_children: float
    cpu: float


def measure(report: Report) -> str:
    rows = [
        *_rows(report, models.topics(), served_by="LiteRT"),
        *_rows(report, models.distilbert(), served_by="ONNX Runtime"),
        *_rows(report, models.minilm()),
        *_rows(report, models.language()),
    ]
    return table(_HEADER, rows)


def _rows(report: Report, model: Model, served_by: str | None = None) -> list[Row]:
    peers: dict[str, Starter] = {name: partial(start_runtime, name, model) for name in model.peers}
    ours = {OURS: ONE_THREAD}
    if served_by:
        peers[f"mosec, {served_by}"] = partial(start_server, Setup(served_by), model)
        ours[_DEFAULTS] = ""
    with ExitStack() as stack:
        daemons = {name: stack.enter_context(start_guide(model, ours[name])) for name in ours}
        unloaded = median(_first_call(daemons[OURS], model) for _ in range(report.rounds(_ROUNDS)))
        for daemon in daemons.values():
            daemon.home.stop()
        starters = peers | {name: partial(_restarted, each) for name, each in daemons.items()}
        lives = _typical_lives(report, model, starters)

    rows: list[Row] = [
        ["" if place else model.name, name, *(getattr(life, key) for key in _MEASURES)]
        for place, (name, life) in enumerate(lives.items())
    ]
    verdicts = [
        report.compare(
            title,
            model.name,
            {p: getattr(lives[p], key) / getattr(lives[OURS], key) for p in peers},
        )
        for key, title in _MEASURES.items()
    ]
    if model.name == "DistilBERT":
        _check_against_pipeline(report, unloaded, lives[OURS], lives["transformers"])
    return [
        *rows,
        ["", f"{OURS}, with the daemon already running", unloaded, "", ""],
        ["", f"The best peer's over that of {OURS}", *verdicts],
    ]


def _check_against_pipeline(report: Report, unloaded: float, ours: _Life, pipeline: _Life) -> None:
    start, memory = unloaded / pipeline.start, ours.memory_of_children / pipeline.memory
    report.bars.at_most("DistilBERT, unloaded: first answer's time over transformers'", start, 0.2)
    report.bars.at_most("DistilBERT: the worker's memory over transformers'", memory, 0.5)


@contextmanager
def _restarted(ours: Guide) -> Iterator[Guide]:
    """With its model already prepared, as the peers' is already exported."""
    ours.home.start()
    try:
        yield ours
    finally:
        ours.home.stop()


def _first_call(ours: Guide, model: Model) -> float:
    ours.home.stop()
    ours.home.start().wait_until(model.target, lambda target: target.state == "idle")
    return ours.turn([model.texts[:1]]).seconds


def _typical_lives(
    report: Report, model: Model, starters: Mapping[str, Starter]
) -> dict[str, _Life]:
    referee = Referee(model.agreement)
    entrants = {name: partial(_live, name, each, model, referee) for name, each in starters.items()}
    return {
        name: _Life(*map(median, zip(*(vars(life).values() for life in lives), strict=True)))
        for name, lives in interleave(entrants, report.rounds(_ROUNDS)).items()
    }


def _live(name: str, start: Starter, model: Model, referee: Referee) -> _Life:
    """From no process at all to the first answer, then some work, then a call now and then."""
    calls = texts.batches(model.texts[:_WARM_UP_TEXTS], 1)
    began = time.perf_counter()
    with start() as contestant:
        contestant.turn(calls[:1])
        cold_start = time.perf_counter() - began
        referee.check(name, contestant.turn([model.texts[:_WARM_UP_TEXTS]]))

        meter, began = CpuMeter(contestant.pid), time.perf_counter()
        for number, call in enumerate(calls[:_PACED_CALLS], 1):
            contestant.turn([call])
            time.sleep(max(0, began + number * _PACE_S - time.perf_counter()))
        cpu = 100 * sum(meter.seconds().values()) / (time.perf_counter() - began)
        sizes = resident_mb(contestant.pid)
    return _Life(cold_start, sum(sizes), sum(sizes[1:]), cpu)
