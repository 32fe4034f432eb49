"""A .tflite file: a flatbuffer, then perhaps a zip of the files that its metadata names."""

import io
import struct
import zipfile
import zlib
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from targets.errors import InvalidModel
from targets.tflite.format.flatbuffer import DamagedFlatbuffer
from targets.tflite.format.metadata import Metadata, TokenizerMetadata, read_metadata
from targets.tflite.format.structure import Structure

_MOST_PACKED_BYTES = 256 << 20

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
    path: Path
    size: int
    metadata: Metadata
    packed_files: Mapping[str, bytes]
    is_stateful: bool

    @classmethod
    def read(cls, path: Path) -> "ModelFile":
        data = path.read_bytes()
        try:
            metadata, is_stateful = read_metadata(data), Structure(data).is_stateful()
        except DamagedFlatbuffer:
            raise InvalidModel(
                f"the file is truncated or damaged: its graph or metadata does not fit in its "
                f"{len(data):,} bytes. Copy it again."
            ) from None
        packed_files = _unpack(data) if _names_files(metadata) else {}
        return cls(path, len(data), metadata, packed_files, is_stateful)

    def lines(self, name: str) -> list[bytes]:
        """A packed text file as the original library reads it: split on LF, without empty lines."""
        return [line for line in self.packed_files[name].split(b"\n") if line]

    def vocabulary(self, tokenizer: TokenizerMetadata) -> list[bytes]:
        name = tokenizer.vocabulary_file
        if name is None or name not in self.packed_files or not (lines := self.lines(name)):
            raise InvalidModel(
                f"its vocabulary ({name or 'unnamed'}) is empty or not packed in the file. "
                "Pack the model again with its vocabulary."
            )
        return lines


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
            _check_members(members)
            return {member.filename: archive.read(member) for member in members}
    except _ZIP_ERRORS:
        raise InvalidModel(
            "the file is truncated or damaged: the zip at its end, which holds the vocabulary and "
            "labels, is missing, cut short or fails its CRC check. Copy it again."
        ) from None


def _check_members(members: list[zipfile.ZipInfo]) -> None:
    if any(
        each.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED) for each in members
    ):
        raise zipfile.BadZipFile
    if sum(each.file_size for each in members) > _MOST_PACKED_BYTES:
        raise InvalidModel(
            f"the files packed in it come to more than {_MOST_PACKED_BYTES >> 20} MiB. "
            "Pack only its vocabulary and labels."
        )
