"""A worker's life: one load, and then answers until the daemon hangs up.

Usage: python -m guide._worker SOCKET_DESCRIPTOR DAEMON_PID
"""

import json
import os
import socket
import sys
from collections.abc import Iterator
from typing import Any

from guide import _posix
from guide._errors import GuideError
from guide._worker import wire

_USUAL_REQUEST_BYTES = 1 << 16


def main() -> None:
    descriptor, daemon_pid = map(int, sys.argv[1:])
    _posix.die_with_parent(daemon_pid)
    _posix.forbid_core_dumps()
    _serve(socket.socket(fileno=descriptor))
    os._exit(0)  # Nothing needs saving, and runtimes have been known to crash in teardown.


def _serve(daemon: socket.socket) -> None:
    from guide._worker.loading import describe, load  # Only now, since numpy takes a while.

    requests = _requests(daemon)
    _, _, arguments = next(requests)
    try:
        model = load(**arguments)
    except GuideError as error:
        daemon.sendall(wire.encode_error(error))
        return

    # Standard error explains a crash at load. From here on it could only give away inputs.
    os.dup2(os.open(os.devnull, os.O_WRONLY), 2)
    daemon.sendall(wire.encode_answers([json.dumps(describe(model)).encode()]))
    for request in requests:
        try:
            reply = wire.encode_answers(model.answer(*request))
        except GuideError as error:
            reply = wire.encode_error(error)
        daemon.sendall(reply)


def _requests(daemon: socket.socket) -> Iterator[tuple[str, list[Any], dict[str, Any]]]:
    """The daemon sends no request until the one before has been answered."""
    while message := daemon.recv(_USUAL_REQUEST_BYTES):
        if not wire.is_whole(message):
            message = _with_rest(daemon, bytearray(message))
        yield wire.decode_request(message)


def _with_rest(daemon: socket.socket, message: bytearray) -> bytes:
    while not wire.is_whole(message):
        if not (more := daemon.recv(1 << 20)):
            raise EOFError
        message += more
    return bytes(message)


if __name__ == "__main__":
    main()
