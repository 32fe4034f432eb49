"""The kinds of call that a worker can answer, by the kind of executor it holds."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from guide._worker import classify
from targets.executor import Classifier, Executor


@dataclass(frozen=True)
class Task:
    executor_type: type[Executor]
    answer: Callable[..., list[bytes]]
    """Takes the executor, the items and the call's options. Encodes one answer per item."""
    probe: Callable[[Any], None]
    """Raises InvalidModel unless the executor gives sound answers to made-up inputs."""


TASKS = {
    "classify": Task(Classifier, classify.answer, classify.probe),
}


def tasks_of(executor: Executor) -> list[str]:
    return [name for name, task in TASKS.items() if isinstance(executor, task.executor_type)]
