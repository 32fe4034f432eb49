"""From a host to its topics, by Chrome's rules."""

import re
import string
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import numpy as np

from targets.errors import InvalidModel
from targets.executor import Classification, Classify
from targets.topics.files import read_metadata, read_overrides, read_taxonomy

_NONE = -2
_LOWER_CASE = str.maketrans(string.ascii_uppercase, string.ascii_lowercase)
_SEPARATORS = str.maketrans("-_.+", "    ")
_FIRST_PREFIX = re.compile(r"\Awww\.")
_LATER_PREFIX = re.compile(r"\A(?:www[0-9]*|web|ftp|wap|home|m|w|amp|mobile)\.(?=.*\.)")
_TOPIC_ID = re.compile(r"-?[0-9]{1,9}")


@dataclass(frozen=True, slots=True)
class HostTopics:
    ids: list[int]
    """Best first, when the model gave them."""
    source: Literal["override", "model"]


class TopicsPipeline:
    def __init__(self, classify: Classify, folder: Path) -> None:
        metadata = read_metadata(folder)
        self.names = read_taxonomy(folder, metadata.taxonomy_version)
        self._classify = classify
        self._overrides = read_overrides(folder)
        self._prefix = _FIRST_PREFIX if metadata.version < 2 else _LATER_PREFIX
        self._rules = metadata.parameters.categories

        visibility = metadata.parameters.visibility.category_name.decode(errors="replace")
        (sample,) = classify(["example com"])
        ids = {
            column: int(label)
            for column, label in enumerate(sample.labels)
            if _TOPIC_ID.fullmatch(label) and label != visibility
        }
        if not ids:
            raise InvalidModel("The model's labels are not topic ids. Deliver a Topics model.")
        self._columns, self._ids = np.array(list(ids)), list(ids.values())

    def clean(self, host: str) -> str:
        """The text that the list is keyed by, and that the model reads."""
        return self._prefix.sub("", host.translate(_LOWER_CASE)).translate(_SEPARATORS)

    def topics_of(self, hosts: Sequence[str]) -> list[HostTopics]:
        texts = [self.clean(host) for host in hosts]
        listed = [self._overrides.get(text.encode()) for text in texts]
        unlisted = list(
            {t: None for t, ids in zip(texts, listed, strict=True) if t and ids is None}
        )
        results = self._classify(unlisted) if unlisted else []
        chosen = dict(zip(unlisted, map(self._choose, results), strict=True))
        return [
            HostTopics(chosen.get(text, []), "model")
            if ids is None
            else HostTopics(ids, "override")
            for text, ids in zip(texts, listed, strict=True)
        ]

    def _choose(self, result: Classification) -> list[int]:
        rules, scores = self._rules, result.scores[self._columns]
        ranked = (-scores).argsort(kind="stable")[: rules.max_categories]
        best = {self._ids[column]: scores[column] for column in ranked}
        # Chrome adds in float32, and both sums include what is dropped below.
        total = sum(best.values(), np.float32(0))
        positive = sum((score for score in best.values() if score > 0), np.float32(0))
        if total == 0 or (_NONE in best and best[_NONE] / total > rules.min_none_weight):
            return []
        return [
            topic
            for topic, score in best.items()
            if topic != _NONE
            and score >= rules.min_category_weight
            and score >= rules.min_normalized_weight_within_top_n * positive
        ]
