"""Language identification through the socket, beside CLD3 in process."""

from functools import partial

from tools.bench import models, texts
from tools.bench.contestants import Calls, Contestant, start_guide, start_runtime
from tools.bench.race import Referee, race
from tools.bench.report import OURS, Report, Row, speed_header, table, times

_ROUNDS = 9
_ANDROID = "With Android's model"


def measure(report: Report) -> str:
    model, android = models.language(), texts.reference("memory-image/textclassifier.langid.model")
    cases: list[tuple[str, Calls, float]] = [
        *(
            (f"Language, a batch, {size:,} bytes each", [texts.in_many_languages(size)], 1)
            for size in (30, 200, 2000)
        ),
        ("Language, one text of 200 bytes a call", texts.batches(model.texts, 1), 6),
    ]
    rows: list[Row] = []
    with start_runtime("CLD3", model) as cld3, start_guide(model) as ours:
        contestants: dict[str, Contestant] = {"CLD3": cld3, OURS: ours}
        contestants[_ANDROID] = ours.beside("android", android)
        for case, calls, bar in cases:
            entrants = {name: partial(each.turn, calls) for name, each in contestants.items()}
            timings = race(entrants, report.rounds(_ROUNDS), Referee(model.agreement))
            with_android = timings.ms(_ANDROID), times(timings.speed(_ANDROID, over="CLD3"))
            rows.append([*report.speed_row(case, timings, model.peers), *with_android])
            report.bars.at_most(f"{case}: time over CLD3's", timings.speed("CLD3", over=OURS), bar)
    return table([*speed_header(model.peers), _ANDROID, "Its speed over CLD3"], rows)
