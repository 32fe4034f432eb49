"""Messages between the daemon and a worker: a length, then that many bytes.

A request is a task's name, its items and its options. A reply is one encoded answer per item,
which the daemon passes on unparsed, or else a failure.
"""

import json
import marshal
import struct
from collections.abc import Sequence
from typing import Any

LENGTH = struct.Struct("<Q")

LOAD = "load"
TRY_AGAIN = "TryAgain"
INCOMPLETE = "Incomplete"
"""These two failures are a load's own. The others are errors of the socket interface."""

_ANSWERS, _FAILURE = b"+", b"-"


class Failure(Exception):
    def __init__(self, name: str, message: str) -> None:
        super().__init__(message)
        self.name = name
        self.message = message


def encode_request(task: str, items: Sequence[object], options: dict[str, Any]) -> bytes:
    # marshal is safe in this direction only: the worker has run a stranger's model.
    return _framed(marshal.dumps((task, list(items), options)))


def decode_request(message: bytes) -> tuple[str, list[Any], dict[str, Any]]:
    task, items, options = marshal.loads(message[LENGTH.size :])
    return task, items, options


def encode_answers(answers: Sequence[bytes]) -> bytes:
    """Each answer is JSON, on one line."""
    return _framed(_ANSWERS + b"\n".join(answers))


def encode_failure(failure: Failure) -> bytes:
    return _framed(_FAILURE + json.dumps([failure.name, failure.message]).encode())


def is_whole(message: bytes | bytearray) -> bool:
    size = len(message) - LENGTH.size
    return size >= 0 and bool(size >= LENGTH.unpack_from(message)[0])


def decode_reply(message: bytes) -> list[bytes] | Failure:
    body = message[LENGTH.size + 1 :]
    if message.startswith(_FAILURE, LENGTH.size):
        return Failure(*json.loads(body))
    return body.split(b"\n")


def _framed(payload: bytes) -> bytes:
    return LENGTH.pack(len(payload)) + payload
