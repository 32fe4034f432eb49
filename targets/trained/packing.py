"""Writes a head and its embedder as one zip archive, which the same inputs give again."""

import shutil
from dataclasses import replace
from pathlib import Path
from typing import BinaryIO
from zipfile import ZipFile, ZipInfo

from targets.prepared import crc_of
from targets.trained import EMBEDDER, HEAD, files_in
from targets.trained.head import Head, read_head

# Of a clone, which holds the same weights in each of these forms.
_OTHER_WEIGHTS = (".onnx", ".onnx_data", ".bin", ".h5", ".msgpack", ".ot")


def pack(
    head: Head, folder: Path, main_file: Path, max_tokens: int | None, output: BinaryIO
) -> None:
    """`folder` holds the embedder, which may itself have a head. That one is left out."""
    if main_file.name == HEAD:
        folder = main_file.with_name(EMBEDDER)
        max_tokens = max_tokens or read_head(main_file).max_tokens
    unused = _OTHER_WEIGHTS if main_file.name == "model.safetensors" else ()
    files = {
        name: path
        for name, path in files_in(folder).items()
        if name != "guide.toml" and path.suffix not in unused
    }
    sums = {name: crc_of(path) for name, path in files.items()}
    with ZipFile(output, "w") as archive:  # Weights hardly compress.
        archive.writestr(_member(HEAD), replace(head, max_tokens=max_tokens, files=sums).to_bytes())
        for name, path in files.items():
            member = _member(f"{EMBEDDER}/{name}", path.stat().st_size)
            with path.open("rb") as source, archive.open(member, "w") as copy:
                shutil.copyfileobj(source, copy)


def _member(name: str, size: int = 0) -> ZipInfo:
    member = ZipInfo(name)
    member.external_attr, member.file_size = 0o100644 << 16, size
    return member
