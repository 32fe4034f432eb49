"""Writes TFLITE_METADATA, the flatbuffer that `metadata` reads. Numbers are slots in its schema."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

import flatbuffers

from targets.flatbuffer import FlatbufferTable
from targets.tflite.format.metadata import ABOUT_SLOTS, MADE_BY_A_CUT, TokenizerKind

Fields: TypeAlias = dict[int, Any]
"""A flatbuffer table by slot. Values are one-byte numbers, strings, tables or lists of tables."""
Ends: TypeAlias = Sequence[tuple[int | None, str]]
"""A cut's inputs or outputs: each one's position before the cut, if it had one, and its name."""

VOCABULARY_FILE = "vocab.txt"
LABEL_FILE = "labels.txt"

_VOCABULARY: Fields = {0: VOCABULARY_FILE, 2: 5}
_LABELS: Fields = {0: LABEL_FILE, 2: 2}
_FEATURES: Fields = {0: 1, 1: {}}
_FIRST_PARSER_WITH_ALL_TOKENIZERS = "1.2.1"
_TENSOR_SLOTS = ((2, (5, 7)), (3, (6, 8)))
"""For inputs, then outputs: the slot of their list, and those of what is said of them together."""


@dataclass(frozen=True)
class _Written:
    """Something that is in the builder already."""

    offset: int


def bert_inputs(names: list[str], tokenizer: TokenizerKind = TokenizerKind.BERT) -> Fields:
    unit = {0: tokenizer, 1: {0: [_VOCABULARY]}}
    return {2: [{0: name, 3: _FEATURES} for name in names], 5: [unit]}


def word_vector_input(pattern: str) -> Fields:
    unit = {0: TokenizerKind.REGEX, 1: {0: pattern, 1: [_VOCABULARY]}}
    return {2: [{0: "input_text", 3: _FEATURES, 4: [unit]}]}


def classifier_metadata(inputs: Fields, *, has_labels: bool, **about: str) -> bytes:
    """`about` may give the model's name, description, version, author and license."""
    output = {0: "probability", 3: _FEATURES, 6: [_LABELS] if has_labels else []}
    model: Fields = {ABOUT_SLOTS[key]: text for key, text in about.items() if text}
    model |= {3: [inputs | {3: [output]}], 7: _FIRST_PARSER_WITH_ALL_TOKENIZERS}
    return _finish(flatbuffers.Builder(), model)


def rearranged(metadata: bytes, subgraphs: Mapping[int, tuple[Ends, Ends]]) -> bytes:
    """The metadata for these subgraphs, in this order, with these inputs and outputs.

    The new tables point into a copy of the old bytes, which keeps fields that we know nothing of.
    """
    builder = flatbuffers.Builder()
    builder.Prep(16, len(metadata))
    start = builder.CreateByteVector(metadata) - 4  # Offsets count back from the end.

    def fields(table: FlatbufferTable) -> Fields:
        return {slot: _Written(start - position) for slot, position in table.children().items()}

    def subgraph(old: FlatbufferTable | None, both_ends: tuple[Ends, Ends]) -> Fields:
        new = fields(old) if old else {}
        for ends, (slot, joint_slots) in zip(both_ends, _TENSOR_SLOTS, strict=True):
            tensors = old.tables(slot) if old else []
            described = {at: _Written(start - each.position) for at, each in enumerate(tensors)}
            new[slot] = [
                {0: name, 1: MADE_BY_A_CUT} if at is None else described.get(at, {0: name})
                for at, name in ends
            ]
            if described and {at for at, _ in ends} != described.keys():
                new = {key: value for key, value in new.items() if key not in joint_slots}
        return new

    root = FlatbufferTable.root(metadata)
    old = dict(enumerate(root.tables(3)))
    new = [subgraph(old.get(index), ends) for index, ends in subgraphs.items()]
    # MediaPipe refuses metadata for more than one subgraph, so describe no more than before.
    return _finish(builder, fields(root) | {3: new[: len(old)]})


def _finish(builder: Any, model: Fields) -> bytes:
    builder.Finish(_write(builder, model), file_identifier=b"M001")
    return bytes(builder.Output())


def _write(builder: Any, value: Fields | list[Fields] | str | _Written) -> Any:
    if isinstance(value, _Written):
        return value.offset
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
