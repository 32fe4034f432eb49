"""The envelope: a signature, a header, one message, and then aligned blobs."""

from collections.abc import Sequence

from targets.errors import InvalidModel
from targets.memory_image.wire import Message, damaged, field

Image = tuple[Message, Sequence[memoryview]]
"""The main message and the blobs."""

SIGNATURE = b"Memory image $5%1#o3-1x32"
LENGTH_BYTES = 4

_VERSION = 1
_ALIGNMENT = 16
_DEFAULT_ALIGNMENT = 8


class _Header:
    VERSION, IS_LITTLE_ENDIAN, ALIGNMENT, BLOBS = 1, 2, 3, 4
    BLOB_BYTES = 1


def read_image(data: memoryview) -> Image:
    if data[: len(SIGNATURE)] != SIGNATURE:
        raise damaged("an image lacks the memory image signature")
    header_bytes, position = _read_sized(data, len(SIGNATURE), "the header")
    header = Message(header_bytes)
    if (version := header.integer(_Header.VERSION, -1)) != _VERSION:
        raise InvalidModel(f"it is a version {version} memory image. Deliver one of version 1.")
    if not header.integer(_Header.IS_LITTLE_ENDIAN, True):
        raise InvalidModel("it is a big-endian memory image. Deliver a little-endian one.")
    if (alignment := header.integer(_Header.ALIGNMENT, _DEFAULT_ALIGNMENT)) < 1:
        raise damaged(f"the header gives an alignment of {alignment}")

    payload, position = _read_sized(data, position, "the main message")
    blobs = []
    for index, blob in enumerate(header.messages(_Header.BLOBS)):
        position += -position % alignment
        blobs.append(_slice(data, position, blob.integer(_Header.BLOB_BYTES), f"blob {index}"))
        position += len(blobs[-1])
    _expect_end(data, position)
    return Message(payload), blobs


def read_pair(data: memoryview) -> tuple[Image, Image]:
    """The two images of a smartselection file, each behind its length."""
    first, position = _read_sized(data, 0, "the selection image")
    second, position = _read_sized(data, position, "the sharing image")
    _expect_end(data, position)
    return read_image(first), read_image(second)


def write_image(payload: bytes, blobs: Sequence[bytes]) -> bytes:
    header = [
        field(_Header.VERSION, _VERSION),
        field(_Header.IS_LITTLE_ENDIAN, True),
        field(_Header.ALIGNMENT, _ALIGNMENT),
        *(field(_Header.BLOBS, field(_Header.BLOB_BYTES, len(blob))) for blob in blobs),
    ]
    image = bytearray(SIGNATURE + sized(b"".join(header)) + sized(payload))
    for blob in blobs:
        image += b"-" * (-len(image) % _ALIGNMENT) + blob
    return bytes(image)


def sized(content: bytes) -> bytes:
    return len(content).to_bytes(LENGTH_BYTES, "little") + content


def _read_sized(data: memoryview, position: int, name: str) -> tuple[memoryview, int]:
    size = int.from_bytes(_slice(data, position, LENGTH_BYTES, f"the length of {name}"), "little")
    start = position + LENGTH_BYTES
    return _slice(data, start, size, name), start + size


def _slice(data: memoryview, start: int, size: int, name: str) -> memoryview:
    if not 0 <= size <= len(data) - start:
        raise damaged(f"{name} needs {size:,} bytes from offset {start:,} of {len(data):,}")
    return data[start : start + size]


def _expect_end(data: memoryview, position: int) -> None:
    if position != len(data):
        raise damaged(f"{len(data) - position:,} stray bytes follow the last part")
