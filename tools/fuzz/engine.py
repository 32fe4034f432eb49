"""Runs one harness under atheris, which takes the process over and ends it."""

import hashlib
import itertools
import os
import resource
import signal
import sys
import time
import traceback
from pathlib import Path
from random import Random
from types import FrameType

import atheris

from tools.fuzz import harnesses
from tools.fuzz.mutation import mutated

_CPU_SECONDS_PER_INPUT = 5
_MOST_MEMORY = 2 << 30
# Native code cannot be interrupted, so there libFuzzer ends the run. It goes by the wall clock.
_WALL_SECONDS_PER_INPUT = 60
_LONGEST_INPUT = 1 << 16
_PACKAGES = ["guide", "model_cache", "targets"]
_OUR_FOLDERS = tuple(f"{Path(__file__).parents[2] / package}/" for package in _PACKAGES)


class _TooSlow(BaseException):
    """Not an Exception, so that no parser catches it."""


def _interrupt(number: int, frame: FrameType | None) -> None:
    raise _TooSlow(f"over {_CPU_SECONDS_PER_INPUT} s of CPU")


def _record(error: BaseException, data: bytes, findings: Path) -> None:
    """One input is kept for each kind of error at each place: the shortest."""
    places = [
        f"{each.filename}:{each.lineno}" for each in traceback.extract_tb(error.__traceback__)
    ]
    ours = [place for place in places if place.startswith(_OUR_FOLDERS)]
    digest = hashlib.sha256((ours or places)[-1].encode()).hexdigest()[:8]
    path = findings / f"{type(error).__name__.strip('_')}-{digest}"
    if not path.exists() or path.stat().st_size > len(data):
        path.write_bytes(data)
        path.with_suffix(".txt").write_text(
            "".join(traceback.format_exception(error)), errors="replace"
        )


def fuzz(name: str, seconds: int, folder: Path, scratch: Path) -> None:
    corpus, findings = folder / "corpus", folder / "findings"
    # zipfile's branches lead the fuzzer to the errors that we must catch, so it is imported anew.
    sys.modules.pop("zipfile", None)
    with atheris.instrument_imports(include=[*_PACKAGES, "zipfile"]):
        harness = harnesses.named(name)
        seeds = list(harness.seeds(scratch))
        for seed in seeds:
            (corpus / hashlib.sha1(seed).hexdigest()).write_bytes(seed)
            harness.accepts(seed, scratch)  # Much of our code is imported on first use.

    # libFuzzer's own limit is by the wall clock, which means little on a busy machine.
    executions, end = itertools.count(), time.process_time() + seconds

    def run(data: bytes) -> None:
        done = next(executions)
        if time.process_time() > end:
            print(f"executions: {done}", flush=True)
            os._exit(0)
        if harness.is_json and not data:  # libFuzzer always tries this, without the mutator.
            return
        signal.setitimer(signal.ITIMER_PROF, _CPU_SECONDS_PER_INPUT)
        try:
            harness.accepts(data, scratch)
        except (Exception, _TooSlow) as error:
            signal.setitimer(signal.ITIMER_PROF, 0)
            _record(error, data, findings)

    def mutate(data: bytes, longest: int, seed: int) -> bytes:
        random = Random(seed)
        result = mutated(data or seeds[0], random.choice(seeds), random)
        return result if len(result) <= longest else data

    signal.signal(signal.SIGPROF, _interrupt)
    resource.setrlimit(resource.RLIMIT_DATA, (_MOST_MEMORY, _MOST_MEMORY))
    flags = {
        "timeout": _WALL_SECONDS_PER_INPUT,
        "rss_limit_mb": _MOST_MEMORY >> 20,
        "max_len": max(_LONGEST_INPUT, *map(len, seeds)),
        "artifact_prefix": f"{findings}/",
    }
    if harness.is_json:
        flags["cross_over"] = 0
    arguments = [name, str(corpus), *(f"-{flag}={value}" for flag, value in flags.items())]
    atheris.Setup(arguments, run, **({"custom_mutator": mutate} if harness.is_json else {}))
    atheris.Fuzz()


if __name__ == "__main__":
    fuzz(sys.argv[1], int(sys.argv[2]), Path(sys.argv[3]), Path(sys.argv[4]))
