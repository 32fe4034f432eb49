"""GetTopics: each host's topics, where they came from, and their names."""

import json
import math
import time
from collections.abc import Sequence
from weakref import WeakKeyDictionary

from guide._errors import ModelFileNotValid
from guide._worker.answers import LoadedModel
from targets.errors import InvalidModel
from targets.topics.pipeline import TopicsPipeline

_HOSTS_AT_ONCE = 256

_pipelines: WeakKeyDictionary[LoadedModel, TopicsPipeline] = WeakKeyDictionary()
"""Made on first use: the override list costs memory that Classify has no need of."""


def answer(model: LoadedModel, hosts: Sequence[str], *, seconds: float = math.inf) -> list[bytes]:
    """Once `seconds` have passed, the remaining hosts are left for another turn."""
    if model not in _pipelines:
        _pipelines[model] = _read_pipeline(model)
    pipeline, deadline = _pipelines[model], time.monotonic() + seconds
    answers = []
    for start in range(0, len(hosts), _HOSTS_AT_ONCE):
        answers += [
            json.dumps([topics.ids, topics.source, _names(pipeline, topics.ids)]).encode()
            for topics in pipeline.topics_of(hosts[start : start + _HOSTS_AT_ONCE])
        ]
        if time.monotonic() > deadline:
            break
    return answers


def _names(pipeline: TopicsPipeline, ids: list[int]) -> list[str] | None:
    return [pipeline.names.get(topic, str(topic)) for topic in ids] if pipeline.names else None


def _read_pipeline(model: LoadedModel) -> TopicsPipeline:
    try:
        return TopicsPipeline(model.capabilities["classify"], model.topics_files)
    except InvalidModel as error:
        raise ModelFileNotValid(str(error)) from None
