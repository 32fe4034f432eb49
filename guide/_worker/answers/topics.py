"""GetTopics: each host's topics, where they came from, and their names."""

import json
from collections.abc import Sequence
from weakref import WeakKeyDictionary

from guide._errors import ModelFileNotValid
from guide._worker.answers import LoadedModel
from targets.errors import InvalidModel
from targets.topics.pipeline import TopicsPipeline

_pipelines: WeakKeyDictionary[LoadedModel, TopicsPipeline] = WeakKeyDictionary()
"""Made on first use: the override list costs memory that Classify has no need of."""


def answer(model: LoadedModel, hosts: Sequence[str]) -> list[bytes]:
    if model not in _pipelines:
        _pipelines[model] = _read_pipeline(model)
    pipeline = _pipelines[model]
    return [
        json.dumps([topics.ids, topics.source, _names(pipeline, topics.ids)]).encode()
        for topics in pipeline.topics_of(hosts)
    ]


def _names(pipeline: TopicsPipeline, ids: list[int]) -> list[str] | None:
    return [pipeline.names.get(topic, str(topic)) for topic in ids] if pipeline.names else None


def _read_pipeline(model: LoadedModel) -> TopicsPipeline:
    try:
        return TopicsPipeline(model.capabilities["classify"], model.topics_files)
    except InvalidModel as error:
        raise ModelFileNotValid(str(error)) from None
