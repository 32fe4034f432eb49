"""Language identification through the socket, beside CLD3 and MediaPipe in process."""

from functools import partial

from tools.bench import models, texts
from tools.bench.contestants import Calls, Contestant, start_guide, start_runtime
from tools.bench.race import Referee, race
from tools.bench.report import OURS, Report, Row, speed_header, table, times

_ROUNDS = 9
_ANDROID = "With Android's model"


def measure(report: Report) -> str:
    return f"{_beside_cld3(report)}\n\n{_beside_mediapipe(report)}"


def _beside_cld3(report: Report) -> str:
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


def _beside_mediapipe(report: Report) -> str:
    """On MediaPipe's own model. The other makers' answer differently, so they are timed apart."""
    model = models.language_detector()
    (name,) = model.peers
    others = {
        "With Chrome's model": next(texts.reference("chrome/user_data").glob("*/2/*/*")),
        "With Android 11's": texts.reference("chrome/android/lang_id.android11.model"),
    }
    cases: list[tuple[str, Calls, float | None]] = [
        *(
            (f"Detector, a batch, {n} bytes each", [texts.in_many_languages(n)], 1)
            for n in (30, 200)
        ),
        ("Detector, one text of 200 bytes a call", texts.batches(model.texts, 1), None),
    ]
    rows: list[Row] = []
    with start_runtime(name, model) as peer, start_guide(model) as ours:
        beside = {each: ours.beside(f"other_{n}", others[each]) for n, each in enumerate(others)}
        for case, calls, bar in cases:
            rounds = report.rounds(_ROUNDS)
            entrants = {name: partial(peer.turn, calls), OURS: partial(ours.turn, calls)}
            timings = race(entrants, rounds, Referee(model.agreement))
            entrants = {each: partial(other.turn, calls) for each, other in beside.items()}
            apart = race(entrants, rounds, Referee(models.language().agreement))
            rows.append([*report.speed_row(case, timings, model.peers), *map(apart.ms, others)])
            if bar:
                speed = timings.speed(OURS, over=name)
                report.bars.at_least(f"{case}: speed over MediaPipe", speed, bar)
    return table([*speed_header(model.peers), *others], rows)
