"""GetTopics: encodes each host's topics, where they came from, and their names."""

import json
from collections.abc import Sequence
from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING

from guide._worker.wire import Failure
from targets.errors import InvalidModel
from targets.executor import Executor

if TYPE_CHECKING:
    from targets.topics.pipeline import TopicsPipeline


def answer(classifier: Executor, hosts: Sequence[str], *, folder: Path) -> list[bytes]:
    pipeline = _pipeline(classifier, folder)
    return [
        json.dumps([topics.ids, topics.source, _names(pipeline, topics.ids)]).encode()
        for topics in pipeline.topics_of(hosts)
    ]


def _names(pipeline: "TopicsPipeline", ids: list[int]) -> list[str] | None:
    return [pipeline.names.get(topic, str(topic)) for topic in ids] if pipeline.names else None


@lru_cache(maxsize=2)  # A process that uses `guide.load` may go through many models.
def _pipeline(classifier: Executor, folder: Path) -> "TopicsPipeline":
    """Made on first use: the override list costs memory that Classify has no need of."""
    from targets.topics.pipeline import TopicsPipeline

    if not any(folder.glob("*")):
        # The cache was cleared. Status 1 is no crash, so the daemon restores the snapshot and
        # puts the same call to a new worker.
        raise SystemExit(1)
    try:
        return TopicsPipeline(classifier.capabilities["classify"], folder)
    except InvalidModel as error:
        raise Failure("ModelFileNotValid", str(error)) from None
