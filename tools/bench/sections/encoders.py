"""MPNet, ModernBERT and DeBERTa through the socket, beside their exports under ONNX Runtime."""

from collections.abc import Callable
from itertools import cycle

from tools.bench import models, texts
from tools.bench.contestants import Contestant, start_guide, start_runtime
from tools.bench.models import Model
from tools.bench.race import Referee, Timings, Turn, race
from tools.bench.report import OURS, Report, speed_header, table

_PEER = "ONNX Runtime"
_ROUNDS = 12


def measure(report: Report) -> str:
    rows = []
    for model in models.newer_encoders():
        case, timings = f"{model.name}, a passage of 200 tokens", _race(report, model)
        rows.append(report.speed_row(case, timings, model.peers))
        report.bars.at_least(f"{case}: speed over {_PEER}", timings.speed(OURS, over=_PEER), 0.95)
    return table(speed_header([_PEER]), rows)


def _race(report: Report, model: Model) -> Timings:
    with start_runtime(_PEER, model) as peer, start_guide(model) as ours:

        def turns(contestant: Contestant) -> Callable[[], Turn]:
            calls = cycle(texts.batches(model.texts, 1))
            return lambda: contestant.turn([next(calls)])

        contestants = {_PEER: turns(peer), OURS: turns(ours)}
        return race(contestants, report.rounds(_ROUNDS), Referee(model.agreement))
