"""The parts of TFLITE_METADATA that text classifiers use. Numbers are slots in its schema."""

from dataclasses import dataclass
from enum import IntEnum

from targets.flatbuffer import DamagedFlatbuffer, FlatbufferTable

METADATA_NAME = "TFLITE_METADATA"
BERT_INPUTS = ("ids", "segment_ids", "mask")
"""A BERT's inputs, in the order assumed when any is not named."""
ABOUT_SLOTS = {"name": 0, "description": 1, "version": 2, "author": 4, "license": 5}
MADE_BY_A_CUT = "An inner tensor of the model that this one was cut from."
"""The description that the model writer gives to a new input or output."""

_TENSOR_AXIS_LABELS = 2
_SCORE_CALIBRATION, _SCORE_THRESHOLD = 2, 3
_SCORE_NAMES = ("probability", "OUTPUT_SCORE")


class TokenizerKind(IntEnum):
    BERT = 4
    SENTENCEPIECE = 5
    REGEX = 6


@dataclass(frozen=True)
class TokenizerMetadata:
    kind: TokenizerKind
    vocabulary_file: str | None
    delimiter_pattern: str = ""


@dataclass(frozen=True)
class TensorMetadata:
    name: str
    tokenizer: TokenizerMetadata | None
    label_file: str | None
    is_made_by_a_cut: bool
    score_threshold: float | None = None
    asks_for_calibration: bool = False


@dataclass(frozen=True)
class Metadata:
    """Describes subgraph 0. Entry i is about its input, or output, i."""

    inputs: tuple[TensorMetadata, ...] = ()
    outputs: tuple[TensorMetadata, ...] = ()
    tokenizer: TokenizerMetadata | None = None

    @property
    def any_tokenizer(self) -> TokenizerMetadata | None:
        """The subgraph's, or else an input's."""
        return next(filter(None, [self.tokenizer, *(each.tokenizer for each in self.inputs)]), None)

    @property
    def promises_scores(self) -> bool:
        return any(each.label_file or each.name in _SCORE_NAMES for each in self.outputs)

    @property
    def is_cut_at_inner_tensors(self) -> bool:
        return bool(self.outputs) and all(each.is_made_by_a_cut for each in self.outputs)


def read_metadata(model: bytes) -> Metadata:
    """A model's metadata, empty if it has none. Raises DamagedFlatbuffer."""
    root = metadata_root(model)
    subgraphs = root.tables(3) if root else []
    if not subgraphs:
        return Metadata()
    return Metadata(
        inputs=tuple(map(_tensor, subgraphs[0].tables(2))),
        outputs=tuple(map(_tensor, subgraphs[0].tables(3))),
        tokenizer=_tokenizer(subgraphs[0].tables(5)),
    )


def read_about(model: bytes) -> dict[str, str]:
    """Those of ABOUT_SLOTS that the metadata gives. Raises DamagedFlatbuffer."""
    if (root := metadata_root(model)) is None:
        return {}
    return {key: text for key, slot in ABOUT_SLOTS.items() if (text := root.text(slot))}


def metadata_root(model: bytes | memoryview) -> FlatbufferTable | None:
    root = FlatbufferTable.root(model)
    entry = next((entry for entry in root.tables(6) if entry.text(0) == METADATA_NAME), None)
    if entry is None:
        return None
    buffers, index = root.tables(4), entry.number(1, "I")
    if index >= len(buffers):
        raise DamagedFlatbuffer
    offset, size = buffers[index].number(1, "Q"), buffers[index].number(2, "Q")
    data = buffers[index].blob(0) or model[offset : offset + size]
    if data[4:8] != b"M001":
        raise DamagedFlatbuffer
    return FlatbufferTable.root(data)


def _tensor(table: FlatbufferTable) -> TensorMetadata:
    files = table.tables(6)
    has_labels = files and files[0].number(2, "b") == _TENSOR_AXIS_LABELS
    units = table.tables(4)
    steps = {unit.number(0, "B"): unit.table(1) for unit in units}
    thresholding = steps.get(_SCORE_THRESHOLD)
    return TensorMetadata(
        name=table.text(0),
        tokenizer=_tokenizer(units),
        label_file=files[0].text(0) if has_labels else None,
        is_made_by_a_cut=table.text(1) == MADE_BY_A_CUT,
        score_threshold=thresholding.real(0) if thresholding else None,
        asks_for_calibration=_SCORE_CALIBRATION in steps,
    )


def _tokenizer(process_units: list[FlatbufferTable]) -> TokenizerMetadata | None:
    for unit in process_units:
        kind, options = unit.number(0, "B"), unit.table(1)
        if options is None or kind not in list(TokenizerKind):
            continue
        files = options.tables(0 if kind == TokenizerKind.BERT else 1)
        return TokenizerMetadata(
            kind=TokenizerKind(kind),
            vocabulary_file=files[0].text(0) if files else None,
            delimiter_pattern=options.text(0) if kind == TokenizerKind.REGEX else "",
        )
    return None
