"""Programs that go on asking while the faults happen, and check every answer."""

import asyncio
import multiprocessing
import random
import sys
import threading
import time
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from guide import AsyncClient, Client, GuideError
from tools.soak.targets import QUESTIONS, TIMEOUT_MS, AnswerKey, Question

RIGHT, REFUSED = "right", "refused"

_PAUSE_SECONDS = 0.02
_CALLS_OF_A_CHILD = 8
# A client may have to start a daemon before its call's own time begins.
_LONGEST_SECONDS = TIMEOUT_MS / 1000 + 30


class Callers:
    """Both start the daemon when none runs, as apps do."""

    def __init__(self, key: AnswerKey, seed: int) -> None:
        self.outcomes: Counter[str] = Counter()
        """RIGHT, REFUSED with one of our errors, or else what was wrong."""
        self._key = key
        self._chance = random.Random(seed)
        self._client, self._async_client = Client(), AsyncClient()
        self._children: list[multiprocessing.process.BaseProcess] = []
        self._counting = threading.Lock()

    @contextmanager
    def calling(self) -> Iterator[None]:
        is_over = threading.Event()

        def call(ask: Callable[[Question], Any]) -> None:
            while not is_over.wait(_PAUSE_SECONDS):
                self._count(self._outcome_of(ask))

        def call_in_a_loop() -> None:
            with asyncio.Runner() as runner:
                call(lambda question: runner.run(question.put_to(self._async_client)))

        threads = [
            threading.Thread(target=call, args=[self._ask]),
            threading.Thread(target=call_in_a_loop),
        ]
        for thread in threads:
            thread.start()
        try:
            yield
        finally:
            is_over.set()
            for thread in threads:
                thread.join()
            for child in self._children:
                child.join(_CALLS_OF_A_CHILD * _LONGEST_SECONDS)
                child.kill()
                self._count(RIGHT if child.exitcode == 0 else "a failure in a forked child")
            self._children.clear()

    def fork(self) -> None:
        """The child goes on with both clients, whatever the threads were doing with them."""
        child = multiprocessing.get_context("fork").Process(target=self._call_as_a_child)
        child.start()
        self._children.append(child)

    def ask_in_a_new_loop(self) -> None:
        self._count(self._outcome_of(self._ask_in_a_new_loop))

    def _call_as_a_child(self) -> None:
        asks = [self._ask, self._ask_in_a_new_loop] * (_CALLS_OF_A_CHILD // 2)
        sys.exit(", ".join(set(map(self._outcome_of, asks)) - {RIGHT, REFUSED}) or None)

    def _ask(self, question: Question) -> Any:
        return question.put_to(self._client)

    def _ask_in_a_new_loop(self, question: Question) -> Any:
        return asyncio.run(question.put_to(self._async_client))

    def _outcome_of(self, ask: Callable[[Question], Any]) -> str:
        question, began = self._chance.choice(QUESTIONS), time.monotonic()
        try:
            is_right = self._key.is_right(question, ask(question))
            outcome = RIGHT if is_right else f"a wrong answer to {question.method}"
        except GuideError:
            outcome = REFUSED
        except Exception as error:
            outcome = repr(error)
        return "a call that hung" if time.monotonic() - began > _LONGEST_SECONDS else outcome

    def _count(self, outcome: str) -> None:
        with self._counting:
            self.outcomes[outcome] += 1
