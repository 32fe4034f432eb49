"""A worker's life: one load, and then answers until the daemon hangs up.

Usage: python -m guide._worker SOCKET_DESCRIPTOR DAEMON_PID
"""

import json
import os
import socket
import sys
from collections.abc import Iterator

from guide import _posix
from guide._errors import GuideError
from guide._worker import wire


def main() -> None:
    descriptor, daemon_pid = map(int, sys.argv[1:])
    _posix.die_with_parent(daemon_pid)
    _posix.forbid_core_dumps()
    with open(descriptor, "rb", closefd=False) as requests:
        _serve(wire.read_requests(requests), socket.socket(fileno=descriptor))
    os._exit(0)  # Nothing needs saving, and runtimes have been known to crash in teardown.


def _serve(requests: Iterator[wire.Request], daemon: socket.socket) -> None:
    from guide._worker.loading import describe, load  # Only now, since numpy takes a while.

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


if __name__ == "__main__":
    main()
