"""The kinds of call that a worker can answer, by the kind of executor it holds."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from guide._worker import classify, embed, run
from targets.executor import Executor


@dataclass(frozen=True)
class Task:
    answer: Callable[..., list[bytes]]
    """Takes the executor, the items and the call's options. Encodes one answer per item."""
    probe: Callable[[Any], None]
    """Raises InvalidModel unless the executor gives sound answers to made-up inputs."""


TASKS = {
    "classify": Task(classify.answer, classify.probe),
    "embed": Task(embed.answer_embed, embed.probe_embed),
    "rerank": Task(embed.answer_rerank, embed.probe_rerank),
    "run": Task(run.answer, run.probe),
}


def tasks_of(executor: Executor) -> list[str]:
    return sorted(executor.capabilities)
