"""Chrome's Topics model through the socket, beside LiteRT and MediaPipe in process."""

from contextlib import ExitStack
from functools import partial

from guide._settings.model import DaemonSettings
from tools.bench import models, texts
from tools.bench.contestants import Calls, Guide, start_guide, start_runtime
from tools.bench.processes import let_settle, resident_mb
from tools.bench.race import Referee, race
from tools.bench.report import OURS, Report, speed_header, table

_ROUNDS = 24
_FEW = 8
_BATCH_COPIES = 3


def measure(report: Report) -> str:
    model, rows = models.topics(), []
    hosts, full = model.texts, [[texts.text_that_fills_topics()]] * _FEW
    singles, batch = texts.batches(hosts, 1), [*hosts] * _BATCH_COPIES
    # The peers pad every text to one length, so a few stand for all and the rounds stay short.
    cases: list[tuple[str, Calls, Calls, float]] = [
        ("Topics, one host name a call", singles, singles[:_FEW], 12),
        (f"Topics, a batch of {len(batch)}", [batch], [hosts[:_FEW]], 25),
        (f"Topics, all {texts.TOPICS_TOKENS} tokens", full, full, 1),
    ]
    with ExitStack() as stack:
        peers = {name: stack.enter_context(start_runtime(name, model)) for name in model.peers}
        ours, referee = stack.enter_context(start_guide(model)), Referee(model.agreement)
        for name, peer in peers.items():
            referee.check(name, peer.turn([hosts]))
        for case, our_calls, their_calls, bar in cases:
            entrants = {name: partial(peer.turn, their_calls) for name, peer in peers.items()}
            entrants[OURS] = partial(ours.turn, our_calls)
            timings = race(entrants, report.rounds(_ROUNDS), referee)
            rows.append(report.speed_row(case, timings, model.peers))
            speed = timings.speed(OURS, over="LiteRT")
            report.bars.at_least(f"{case}: speed over LiteRT", speed, bar)
    with start_guide(model, settings="") as ours:
        _check_memory(report, ours)
    return table(speed_header(model.peers), rows)


def _check_memory(report: Report, ours: Guide) -> None:
    for _ in range(report.rounds(DaemonSettings().trace_spans)):  # So that the trace is full.
        ours.turn([["a"]])
    every_length = texts.of_every_length_for_topics()
    ours.turn([*texts.batches(every_length, 1), every_length])
    let_settle(ours.pid)
    daemon, *workers = resident_mb(ours.pid)
    report.bars.at_most("The daemon alone, with a full trace: MB", daemon, 50)
    total = daemon + sum(workers)
    report.bars.at_most("The same with Topics, after texts of every length: MB", total, 150)
