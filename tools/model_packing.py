"""Packs metadata, a vocabulary and labels into a generated TFLite graph."""

import io
import zipfile
from collections.abc import Sequence
from typing import Any, TypeAlias

import flatbuffers

from targets.tflite.graph import Graph
from targets.tflite.metadata import TokenizerKind

Fields: TypeAlias = dict[int, Any]
"""A flatbuffer table by slot. Values are one-byte numbers, strings, tables or lists of tables."""

_VOCABULARY_FILE: Fields = {0: "vocab.txt", 2: 5}
_LABEL_FILE: Fields = {0: "labels.txt", 2: 2}


def pack_bert(
    graph: Graph,
    vocabulary: Sequence[str],
    labels: Sequence[str] | None,
    input_names: Sequence[str] = ("ids", "segment_ids", "mask"),
    tokenizer: TokenizerKind = TokenizerKind.BERT,
) -> bytes:
    inputs = [{0: name} for name in input_names]
    unit = {0: tokenizer, 1: {0: [_VOCABULARY_FILE]}}
    return _pack(graph, {2: inputs, 5: [unit]}, vocabulary, labels)


def pack_word_vectors(
    graph: Graph, words: Sequence[str], labels: Sequence[str] | None, pattern: str = r"[^\w\']+"
) -> bytes:
    unit = {0: TokenizerKind.REGEX, 1: {0: pattern, 1: [_VOCABULARY_FILE]}}
    vocabulary = [f"{word} {index}" for index, word in enumerate(words)]
    return _pack(graph, {2: [{0: "input_text", 4: [unit]}]}, vocabulary, labels)


def _pack(
    graph: Graph, subgraph: Fields, vocabulary: Sequence[str], labels: Sequence[str] | None
) -> bytes:
    output = {0: "probability", 6: [] if labels is None else [_LABEL_FILE]}
    builder = flatbuffers.Builder()
    builder.Finish(_write(builder, {3: [subgraph | {3: [output]}]}), file_identifier=b"M001")
    graph = graph.copy()
    graph.add_metadata("TFLITE_METADATA", bytes(builder.Output()))

    file = io.BytesIO(graph.serialise())
    with zipfile.ZipFile(file, "a") as archive:
        for described, lines in ((_VOCABULARY_FILE, vocabulary), (_LABEL_FILE, labels)):
            if lines is not None:
                # A bare ZipInfo has a fixed date, so equal models are equal bytes.
                archive.writestr(zipfile.ZipInfo(described[0]), "\n".join(lines) + "\n")
    return file.getvalue()


def _write(builder: Any, value: Fields | list[Fields] | str) -> Any:
    if isinstance(value, str):
        return builder.CreateString(value)
    if isinstance(value, list):
        items = [_write(builder, item) for item in value]
        builder.StartVector(4, len(items), 4)
        for item in reversed(items):
            builder.PrependUOffsetTRelative(item)
        return builder.EndVector()
    children = {
        slot: _write(builder, child) for slot, child in value.items() if not isinstance(child, int)
    }
    builder.StartObject(max(value) + 1)
    for slot, child in value.items():
        if slot in children:
            builder.PrependUOffsetTRelativeSlot(slot, children[slot], 0)
        else:
            builder.PrependUint8Slot(slot, int(child), 0)
    return builder.EndObject()
