"""Reads one member of a zip in pieces of bounded size.

zipfile bounds only deflate. Of bzip2 and LZMA it expands whatever it has read, all at once, and
a kilobyte of either can come to gigabytes.
"""

import bz2
import copy
import lzma
import zipfile
import zlib
from collections.abc import Iterator
from io import BufferedIOBase
from typing import IO

_PIECE_BYTES = 1 << 20
_LZMA_HEADER_BYTES = 9
_LARGEST_LZMA_WINDOW = 256 << 20  # Four times that of xz -9.


def pieces_of(zipped: zipfile.ZipFile, member: zipfile.ZipInfo) -> Iterator[bytes]:
    """No more than the stated size. Raises what zipfile does for damage and unknown methods."""
    if member.compress_type not in (zipfile.ZIP_BZIP2, zipfile.ZIP_LZMA):
        with zipped.open(member) as source:
            yield from _checked_pieces(source, member)
        return
    with zipped.open(_as_if_stored(member)) as packed, _expanding(packed, member) as expanded:
        yield from _checked_pieces(expanded, member)


def _checked_pieces(source: IO[bytes] | BufferedIOBase, member: zipfile.ZipInfo) -> Iterator[bytes]:
    left, crc = member.file_size, 0
    while left and (piece := source.read(min(left, _PIECE_BYTES))):
        left, crc = left - len(piece), zlib.crc32(piece, crc)
        yield piece
    if left or crc != member.CRC:
        raise zipfile.BadZipFile


def _as_if_stored(member: zipfile.ZipInfo) -> zipfile.ZipInfo:
    stored = copy.copy(member)
    stored.compress_type, stored.file_size = zipfile.ZIP_STORED, member.compress_size
    del stored.CRC  # It is that of the expanded bytes.
    return stored


def _expanding(packed: IO[bytes], member: zipfile.ZipInfo) -> BufferedIOBase:
    if member.compress_type == zipfile.ZIP_BZIP2:
        return bz2.BZ2File(packed)
    # A version, the size of what follows, three settings in one byte, and the window's size.
    header = packed.read(_LZMA_HEADER_BYTES)
    if len(header) < _LZMA_HEADER_BYTES:
        raise zipfile.BadZipFile
    window = min(int.from_bytes(header[5:], "little"), member.file_size)
    if window > _LARGEST_LZMA_WINDOW:
        raise NotImplementedError(f"an LZMA dictionary of {window >> 20:,} MiB")
    settings = {"lc": header[4] % 9, "lp": header[4] // 9 % 5, "pb": header[4] // 45}
    step = {"id": lzma.FILTER_LZMA1, "dict_size": window, **settings}
    return lzma.LZMAFile(packed, format=lzma.FORMAT_RAW, filters=[step])
