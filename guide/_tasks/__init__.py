"""The calls that a model answers, one file each. Clients import these, so they use only the
standard library.
"""

from collections.abc import Collection
from typing import Any

from guide._tasks.classify import Classify, ClassifyBatch
from guide._tasks.embed import Embed
from guide._tasks.rerank import Rerank
from guide._tasks.run import Run
from guide._tasks.task import Task
from guide._tasks.topics import GetTopics

TASKS: tuple[type[Task[Any]], ...] = (Classify, ClassifyBatch, Embed, Rerank, Run, GetTopics)


def tasks_for(capabilities: Collection[str]) -> list[type[Task[Any]]]:
    """Those that a model can answer, in the table's order."""
    return [task for task in TASKS if task.needs in capabilities]
