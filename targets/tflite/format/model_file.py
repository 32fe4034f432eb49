"""A .tflite file: a flatbuffer, then perhaps a zip of the files that its metadata names.

This reads what the runtime does not tell. Numbers are slots and values in TFLite's schema.
"""

import io
import struct
import zipfile
import zlib
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from targets.errors import InvalidModel
from targets.flatbuffer import DamagedFlatbuffer, FlatbufferTable
from targets.held_file import HeldFile
from targets.tflite.format.metadata import Metadata, TokenizerMetadata, read_metadata

MODEL_INFO = "model-info.pb"

_QUANTISED_TYPES = {3, 7, 9, 17}  # UINT8, INT16, INT8, INT4.
_CALL_ONCE = 129
_STATE_WRITERS = {138, 144}  # HASHTABLE_IMPORT, ASSIGN_VARIABLE.
_RANDOM_OPERATORS = {146, 148, 149}  # RANDOM_STANDARD_NORMAL, RANDOM_UNIFORM, MULTINOMIAL.
_WEIGHTED_OPERATORS = {3, 4, 9, 126}  # CONV_2D, DEPTHWISE_CONV_2D, FULLY_CONNECTED, BATCH_MATMUL.

_MOST_PACKED_BYTES = 256 << 20
_COMPRESSIONS = (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED)

# zipfile reports damage in many ways, depending on which field was hit.
_ZIP_ERRORS = (
    zipfile.BadZipFile,
    zlib.error,
    struct.error,
    EOFError,
    OverflowError,
    RuntimeError,
    ValueError,
)


@dataclass(frozen=True)
class ModelFile:
    file: HeldFile
    size: int
    metadata: Metadata
    packed_files: Mapping[str, bytes]
    signatures: dict[str, dict[str, int]]
    """By each one's key, its names for the main graph's inputs, with their tensors' indices."""
    is_stateful: bool
    """Whether one run can leave something behind for the next."""
    is_quantised: bool
    """Whether it has layers that may run on integers, and so round their activations."""

    @classmethod
    def read(cls, path: Path) -> "ModelFile":
        file = HeldFile(path)
        data = file.read()
        try:
            metadata, signatures = read_metadata(data), _signatures(data)
            is_stateful, is_quantised = _traits(data)
        except DamagedFlatbuffer:
            raise InvalidModel(
                f"the file is truncated or damaged: its graph or metadata does not fit in its "
                f"{len(data):,} bytes. Copy it again."
            ) from None
        packed_files = _unpack(data) if _names_files(metadata) else {}
        return cls(file, len(data), metadata, packed_files, signatures, is_stateful, is_quantised)

    @property
    def is_a_browsers(self) -> bool:
        """Asked while it loads. Such a model's user cannot convert it or pack it again."""
        return self.file.path.with_name(MODEL_INFO).exists()

    def vocabulary(self, tokenizer: TokenizerMetadata) -> list[bytes]:
        name = tokenizer.vocabulary_file
        if not (lines := packed_lines(self.packed_files, name)):
            raise InvalidModel(
                f"its vocabulary ({name or 'unnamed'}) is empty or not packed in the file. "
                "Pack the model again with its vocabulary."
            )
        return lines


def packed_lines(files: Mapping[str, bytes], name: str | None) -> list[bytes]:
    """A text file as the original library reads it: split on LF, without empty lines."""
    return [] if name is None else list(filter(None, files.get(name, b"").split(b"\n")))


def check_size(data: bytes) -> None:
    """For readers with no limit of their own: raises DamagedFlatbuffer if the graph is vast."""
    _signatures(data)
    for subgraph in FlatbufferTable.root(data).tables(2):
        for tensor in subgraph.tables(0):
            tensor.blob(3)  # Its name.
        for node in (subgraph, *subgraph.tables(3)):
            node.blob(1, item_size=4)  # Its inputs, and then its outputs.
            node.blob(2, item_size=4)


def _signatures(data: bytes) -> dict[str, dict[str, int]]:
    signatures = {}
    for entry in FlatbufferTable.root(data).tables(7):
        inputs = {each.text(0): each.number(1, "I") for each in entry.tables(0)}
        subgraph = entry.number(4, "I")
        signatures[entry.text(2)] = inputs if subgraph == 0 else {}
    return signatures


def _traits(data: bytes) -> tuple[bool, bool]:
    """Whether the graph is stateful, and whether it is quantised."""
    root = FlatbufferTable.root(data)
    codes = [max(code.number(0, "b"), code.number(3, "i")) for code in root.tables(1)]
    tensors = [tensor for subgraph in root.tables(2) for tensor in subgraph.tables(0)]
    is_stateful = (
        not _RANDOM_OPERATORS.isdisjoint(codes)
        or any(tensor.number(5, "B") for tensor in tensors)
        or (not _STATE_WRITERS.isdisjoint(codes) and _writes_after_start(root, codes))
    )
    is_quantised = not _WEIGHTED_OPERATORS.isdisjoint(codes) and any(
        tensor.number(1, "b") in _QUANTISED_TYPES for tensor in tensors
    )
    return is_stateful, is_quantised


def _writes_after_start(root: FlatbufferTable, codes: list[int]) -> bool:
    """A vocabulary table that CALL_ONCE fills holds nothing of any caller's."""
    writers, initialisers, by_index = set(), set(), dict(enumerate(codes))
    for index, subgraph in enumerate(root.tables(2)):
        for operator in subgraph.tables(3):
            code = by_index.get(operator.number(0, "I"))
            if code in _STATE_WRITERS:
                writers.add(index)
            elif code == _CALL_ONCE and (options := operator.table(4)):
                initialisers.add(options.number(0, "i"))
    return not writers <= initialisers


def all_packed_files(data: bytes, metadata: Metadata) -> dict[str, bytes]:
    """The zip's members, even if nothing that we read in the metadata names them."""
    return _unpack(data) if _names_files(metadata) or zipfile.is_zipfile(io.BytesIO(data)) else {}


def _names_files(metadata: Metadata) -> bool:
    tensors = metadata.inputs + metadata.outputs
    return bool(metadata.tokenizer or any(each.tokenizer or each.label_file for each in tensors))


def _unpack(data: bytes) -> dict[str, bytes]:
    """Read every member, since only reading checks a CRC. LiteRT never looks at the zip."""
    try:
        with zipfile.ZipFile(io.BytesIO(data)) as archive:
            members = archive.infolist()
            if any(each.compress_type not in _COMPRESSIONS for each in members):
                raise zipfile.BadZipFile
            if sum(each.file_size for each in members) > _MOST_PACKED_BYTES:
                raise InvalidModel(
                    f"the files packed in it come to more than {_MOST_PACKED_BYTES >> 20} MiB. "
                    "Pack only its vocabulary and labels."
                )
            return {member.filename: archive.read(member) for member in members}
    except _ZIP_ERRORS:
        raise InvalidModel(
            "the file is truncated or damaged: the zip at its end, which holds the vocabulary and "
            "labels, is missing, cut short or fails its CRC check. Copy it again."
        ) from None
