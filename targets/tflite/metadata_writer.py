"""Writes TFLITE_METADATA, the flatbuffer that `metadata` reads. Numbers are slots in its schema."""

from typing import Any, TypeAlias

import flatbuffers

from targets.tflite.metadata import TokenizerKind

Fields: TypeAlias = dict[int, Any]
"""A flatbuffer table by slot. Values are one-byte numbers, strings, tables or lists of tables."""

METADATA_NAME = "TFLITE_METADATA"
VOCABULARY_FILE = "vocab.txt"
LABEL_FILE = "labels.txt"

_VOCABULARY: Fields = {0: VOCABULARY_FILE, 2: 5}
_LABELS: Fields = {0: LABEL_FILE, 2: 2}
_FEATURES: Fields = {0: 1, 1: {}}
_ABOUT_SLOTS = {"name": 0, "description": 1, "version": 2, "author": 4, "license": 5}
_FIRST_PARSER_WITH_ALL_TOKENIZERS = "1.2.1"


def bert_inputs(names: list[str], tokenizer: TokenizerKind = TokenizerKind.BERT) -> Fields:
    unit = {0: tokenizer, 1: {0: [_VOCABULARY]}}
    return {2: [{0: name, 3: _FEATURES} for name in names], 5: [unit]}


def word_vector_input(pattern: str) -> Fields:
    unit = {0: TokenizerKind.REGEX, 1: {0: pattern, 1: [_VOCABULARY]}}
    return {2: [{0: "input_text", 3: _FEATURES, 4: [unit]}]}


def classifier_metadata(inputs: Fields, *, has_labels: bool, **about: str) -> bytes:
    """`about` may give the model's name, description, version, author and license."""
    output = {0: "probability", 3: _FEATURES, 6: [_LABELS] if has_labels else []}
    model: Fields = {_ABOUT_SLOTS[key]: text for key, text in about.items() if text}
    model |= {3: [inputs | {3: [output]}], 7: _FIRST_PARSER_WITH_ALL_TOKENIZERS}
    return _finish(flatbuffers.Builder(), model)


def _finish(builder: Any, model: Fields) -> bytes:
    builder.Finish(_write(builder, model), file_identifier=b"M001")
    return bytes(builder.Output())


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
    builder.StartObject(max(value, default=-1) + 1)
    for slot, child in value.items():
        if slot in children:
            builder.PrependUOffsetTRelativeSlot(slot, children[slot], 0)
        else:
            builder.PrependUint8Slot(slot, int(child), 0)
    return builder.EndObject()
