"""`guide classify` against a running daemon, beside a Python that does nothing."""

import subprocess
import sys
from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import Path
from statistics import median

from tools.bench import models
from tools.bench.contestants import start_guide
from tools.bench.errors import CannotMeasure
from tools.bench.race import interleave, timed
from tools.bench.report import Report, table

_ROUNDS = 24
_BARE, _CLASSIFY = "`python -c pass`", "`guide classify`"


def measure(report: Report) -> str:
    model, script = models.topics(), str(Path(sys.executable).with_name("guide"))
    text = model.texts[0]
    with start_guide(model, settings="") as ours:
        best = ours.home.client.classify(model.target, text).categories[0].label
        run = partial(_seconds, ours.home.environment)
        entrants = {
            _BARE: partial(run, [sys.executable, "-c", "pass"], []),
            _CLASSIFY: partial(run, [script, "classify", model.target, text], [best]),
        }
        taken = interleave(entrants, report.rounds(_ROUNDS) + 1)
    seconds = {name: median(each[1:]) for name, each in taken.items()}  # The first warms up.
    extra = seconds[_CLASSIFY] - seconds[_BARE]
    report.bars.at_most(f"{_CLASSIFY}: seconds more than {_BARE}", extra, 0.15)
    return table(["Command", "ms"], [[name, 1e3 * each] for name, each in seconds.items()])


def _seconds(environment: Mapping[str, str], command: Sequence[str], words: Sequence[str]) -> float:
    """`words` must be in its output."""
    seconds, result = timed(
        lambda: subprocess.run(command, env=environment, capture_output=True, text=True)
    )
    if result.returncode or not set(words) <= set(result.stdout.split()):
        raise CannotMeasure(f"{' '.join(command)} did not give the answer. {result.stderr}")
    return seconds
