"""Injects faults at random moments, lifts them, and checks that all is as the user was told.

Usage: python -m tools.soak.recovery SEED FAULTS, with a GUIDE_HOME from `run_on_small_disks`.
"""

import os
import random
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack, suppress
from pathlib import Path

from guide import Client, GuideError, ModelFileNotAvailable
from tools.bars import Bars
from tools.home import Home, wait_for
from tools.soak import faults, targets
from tools.soak.callers import REFUSED, RIGHT, Callers
from tools.soak.targets import CHANGING, PINNED, QUESTIONS, TOPICS, Change

_SETTINGS = "[daemon]\nsettle_seconds = 0.1\n"
_LONGEST_PAUSE_SECONDS = 0.25
_RECOVERY_SECONDS = 60


class NotRecovered(Exception):
    pass


class Trial:
    def __init__(self, home: Home, seed: int, scratch: Path) -> None:
        self.injected = self.changes = 0
        self.steps: list[str] = []
        """Of the latest round."""
        self.slowest_recovery = 0.0
        self._home = home
        self._scratch = scratch
        self._chance = random.Random(seed)
        self._client = Client()
        self._client.get_status()
        self._key, self._promise = targets.set_up(home)
        self.callers = Callers(self._key, seed)
        self._scene = faults.Scene(home.paths, self.callers, self._chance)

    def play_a_round(self) -> None:
        """Some faults and one command, in any order. Raises NotRecovered."""
        chance, self.steps = self._chance, []
        self.changes += 1
        change = targets.choose_change(self._promise, self.changes, self._scratch, chance)
        steps: list[Change | faults.Fault] = [change, *faults.choose(chance)]
        chance.shuffle(steps)
        if chance.random() < 0.25:  # So that nothing can be stored once the faults are lifted.
            steps.append(faults.kill_the_daemon)
        with self.callers.calling():
            with ExitStack() as lifting:
                for step in steps:
                    if isinstance(step, Change):
                        command = self._begin(step)
                    elif done := lifting.enter_context(step(self._scene)):
                        self.injected += 1
                        self.steps.append(done)
                    time.sleep(chance.uniform(0, _LONGEST_PAUSE_SECONDS))
            output, _ = command.communicate(timeout=_RECOVERY_SECONDS)
        self.steps.append(f"the command ended with {command.returncode}: {output.strip()}")
        if "Traceback" in output:
            raise NotRecovered("a command ended in a traceback")
        if command.returncode:
            self._insist_on(change)
        self._promise = change.promise
        self._wait_for_recovery("once the faults were lifted")
        self._home.guide("stop")
        self._wait_for_recovery("after a restart")

    def _begin(self, change: Change) -> "subprocess.Popen[str]":
        """Half the time the next fault finds it still under way."""
        self.steps.append(f"began `guide {change.arguments[0]}`")
        command = subprocess.Popen(
            [*self._home.command, *change.arguments],
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
        )
        with suppress(subprocess.TimeoutExpired):
            command.wait(self._chance.choice([0, 1.5]))
        return command

    def _insist_on(self, change: Change) -> None:
        """A command that failed may have taken effect or not. Now it must work."""
        before, self._promise = self._promise, change.promise

        def is_done() -> bool:
            if not self._flaw_in_changing():
                return True
            # A rollback is not harmless to repeat, so it is given only where none took effect.
            if change.arguments[0] == "rollback" and self._flaw_in_changing(before):
                return False
            result = self._home.guide(*change.arguments)
            self.steps.append(f"given again, it ended with {result.returncode}: {result.stderr}")
            return result.returncode == 0

        try:
            wait_for(is_done, _RECOVERY_SECONDS)
        except TimeoutError:
            raise NotRecovered("a command still fails once the faults were lifted") from None

    def _wait_for_recovery(self, when: str) -> None:
        began = time.monotonic()
        try:
            wait_for(lambda: not self._flaw(), _RECOVERY_SECONDS)
        except TimeoutError:
            raise NotRecovered(f"{when}, {self._flaw()}") from None
        self.slowest_recovery = max(self.slowest_recovery, time.monotonic() - began)

    def _flaw(self) -> str | None:
        """The first way in which things are not as the user was told."""
        try:
            for question in QUESTIONS:
                if question.target == CHANGING and self._promise.model is None:
                    continue
                result = question.put_to(self._client)
                if not self._key.is_right(question, result):
                    raise NotRecovered(f"{question.method} was answered wrongly")
                if question.target in (PINNED, TOPICS) and result.version != "1":
                    return f"{question.target} serves version {result.version}"
            if not ((pinned := self._home.status(PINNED)) and targets.is_pinned(pinned)):
                return "the pin is lost"
        except GuideError as error:
            return f"a call fails: {error}"
        if (count := len(faults.daemons(self._home.paths))) != 1:
            return f"{count} daemons run"
        return self._flaw_in_changing()

    def _flaw_in_changing(self, promise: targets.Promise | None = None) -> str | None:
        promise = promise or self._promise
        try:
            try:
                model = targets.model_behind(self._client.classify(CHANGING, "a"))
            except ModelFileNotAvailable:
                model = None
            status = self._home.status(CHANGING)
        except GuideError as error:
            return f"a call fails: {error}"
        if promise.model is None:
            return f"a removed target is back: {status}" if status else None
        if model == promise.model and status and targets.is_pinned(status) == promise.is_pinned:
            return None
        return f"the user was told {promise}, but model {model} serves: {status}"


def main() -> int:
    seed, count = map(int, sys.argv[1:])
    home, bars, failures = Home(Path(os.environ["GUIDE_HOME"])), Bars(), 0
    home.configure(_SETTINGS)
    with tempfile.TemporaryDirectory() as scratch, ExitStack() as stack:
        stack.callback(home.stop)
        trial = Trial(home, seed, Path(scratch))
        outcomes = trial.callers.outcomes
        while trial.injected < count and not failures and outcomes.keys() <= {RIGHT, REFUSED}:
            try:
                trial.play_a_round()
            except NotRecovered as failure:
                failures += 1
                trial.steps.append(f"but {failure}")
        right, refused = outcomes.pop(RIGHT, 0), outcomes.pop(REFUSED, 0)
        if failures or outcomes:
            print("\n  ".join([f"Round {trial.changes}:", *trial.steps, *outcomes]))
            print("The log ends:", *home.paths.log.read_text().splitlines()[-25:], sep="\n  ")
    bars.at_least(f"Faults injected, beside {trial.changes} commands", trial.injected, count)
    bars.at_most(f"Bad calls, beside {right:,} right and {refused:,} refused", outcomes.total(), 0)
    slowest = f"the slowest recovery took {trial.slowest_recovery:.1f} s"
    bars.at_most(f"Things lost, undone or not recovered; {slowest}", failures, 0)
    return bars.exit_status


if __name__ == "__main__":
    sys.exit(main())
