"""From a host to its topics, by Chrome's rules and the files that lie beside the model."""

import gzip
import io
import json
import re
import string
import zlib
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np
from google.protobuf.message import DecodeError

from targets.errors import InvalidModel
from targets.executor import Classification, Classify
from targets.ranking import top_k
from targets.topics.files import MODEL_INFO, OVERRIDE_LIST, TopicsFiles
from targets.topics.protos.topics_pb2 import MetadataHolder, OverrideList, PageTopicsModelMetadata

_NONE = -2
_LOWER_CASE = str.maketrans(string.ascii_uppercase, string.ascii_lowercase)
_SEPARATORS = str.maketrans("-_.+", "    ")
_FIRST_PREFIX = re.compile(r"\Awww\.")
_LATER_PREFIX = re.compile(r"\A(?:www[0-9]*|web|ftp|wap|home|m|w|amp|mobile)\.(?=.*\.)")
_TOPIC_ID = re.compile(r"-?[0-9]{1,9}")

_MAX_LIST_BYTES = 256 << 20
# A row of a Markdown, CSV or TSV table: an id, and then a name.
_TAXONOMY_ROW = re.compile(r'\|?\s*"?([0-9]{1,9})"?\s*([|,;\t])(.+)')


@dataclass(frozen=True, slots=True)
class HostTopics:
    ids: list[int]
    """Best first, when the model gave them."""
    source: Literal["override", "model"]


class TopicsPipeline:
    def __init__(self, classify: Classify, files: TopicsFiles) -> None:
        metadata = read_metadata(files)
        self.names = read_taxonomy(files, metadata.taxonomy_version)
        self._classify = classify
        self._overrides = read_overrides(files)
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
        listed = {text: self._overrides.get(text.encode()) for text in texts}
        unlisted = [text for text, ids in listed.items() if text and ids is None]
        results = self._classify(unlisted) if unlisted else []
        chosen = dict(zip(unlisted, map(self._choose, results), strict=True))
        return [
            HostTopics(chosen.get(text, []), "model")
            if (ids := listed[text]) is None
            else HostTopics(ids, "override")
            for text in texts
        ]

    def _choose(self, result: Classification) -> list[int]:
        rules, scores = self._rules, result.scores[self._columns]
        ranked = top_k(scores, rules.max_categories).tolist() if rules.max_categories else []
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


def read_metadata(files: TopicsFiles) -> PageTopicsModelMetadata:
    """Without any, the thresholds are those that Chrome's own models carry."""
    try:
        held = MetadataHolder.FromString(files.model_info.read() if files.model_info else b"")
        is_ours = re.split(b"[./]", held.model_metadata.type_url)[-1] == b"PageTopicsModelMetadata"
        return PageTopicsModelMetadata.FromString(held.model_metadata.value if is_ours else b"")
    except DecodeError:
        raise InvalidModel(f"The metadata in {MODEL_INFO} is damaged. Copy it again.") from None


def read_overrides(files: TopicsFiles) -> dict[bytes, list[int]]:
    """Topic ids by cleaned host."""
    if files.overrides is None:
        return {}
    try:
        if not files.overrides.size:  # gzip would take it for an empty list.
            raise EOFError
        with gzip.open(io.BytesIO(files.overrides.read())) as file:
            overrides = OverrideList.FromString(file.read(_MAX_LIST_BYTES))
    except (gzip.BadGzipFile, zlib.error, EOFError, DecodeError):
        raise InvalidModel(f"{OVERRIDE_LIST} is cut short or damaged. Copy it again.") from None
    return {entry.host: list(entry.topics.ids) for entry in overrides.entries}


def read_taxonomy(files: TopicsFiles, version: int) -> dict[int, str]:
    """Names by topic id. Among several files, the one whose name ends in `version` is taken."""
    if not files.taxonomies:
        return {}
    content = max(files.taxonomies, key=lambda file: file.path.stem.endswith(str(version))).read()
    lines = content.decode(json.detect_encoding(content), "replace").splitlines()
    rows = (_TAXONOMY_ROW.fullmatch(line.strip()) for line in lines)
    return {int(row[1]): name for row in rows if row and (name := _first_cell(row[3], row[2]))}


def _first_cell(cells: str, separator: str) -> str:
    cells = cells.strip()
    if cells.startswith('"'):
        return cells[1:].partition('"')[0]
    # A comma before a space is the name's own.
    return re.split(",(?! )" if separator == "," else re.escape(separator), cells)[0].strip()
