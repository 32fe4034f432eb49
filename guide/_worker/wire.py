"""Messages between the daemon and a worker: a length, then that many bytes.

A request is the name of an answer's module, its items and its options. A reply is one encoded
answer per item, which the daemon passes on unparsed, or else an error.
"""

import json
import marshal
import struct
from collections.abc import Iterator, Sequence
from typing import Any, BinaryIO

from guide._errors import GuideError, error_named

LENGTH = struct.Struct("<Q")

LOAD = "load"
Request = tuple[str, list[Any], dict[str, Any]]

_ANSWERS, _ERROR = b"+", b"-"


def encode_request(name: str, items: Sequence[object], options: dict[str, Any]) -> bytes:
    # marshal is safe in this direction only: the worker has run a stranger's model.
    return _framed(marshal.dumps((name, list(items), options)))


def read_requests(stream: BinaryIO) -> Iterator[Request]:
    while header := stream.read(LENGTH.size):
        yield marshal.loads(stream.read(*LENGTH.unpack(header)))


def encode_answers(answers: Sequence[bytes]) -> bytes:
    """Each answer is JSON, on one line."""
    return _framed(_ANSWERS + b"\n".join(answers))


def encode_error(error: GuideError) -> bytes:
    return _framed(_ERROR + json.dumps([type(error).__name__, error.message]).encode())


def is_whole(message: bytes | bytearray) -> bool:
    size = len(message) - LENGTH.size
    return size >= 0 and bool(size >= LENGTH.unpack_from(message)[0])


def decode_reply(message: bytes) -> list[bytes] | GuideError:
    body = message[LENGTH.size + 1 :]
    if message.startswith(_ERROR, LENGTH.size):
        return error_named(*json.loads(body))
    return body.split(b"\n")


def _framed(payload: bytes) -> bytes:
    return LENGTH.pack(len(payload)) + payload
