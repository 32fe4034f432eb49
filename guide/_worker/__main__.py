"""Usage: python -m guide._worker SOCKET_DESCRIPTOR DAEMON_PID"""

import os
import socket
import sys

from guide import _posix


def main() -> None:
    descriptor, daemon_pid = map(int, sys.argv[1:])
    _posix.die_with_parent(daemon_pid)
    _posix.forbid_core_dumps()

    from guide._worker.session import serve

    serve(socket.socket(fileno=descriptor))
    os._exit(0)  # Nothing needs saving, and runtimes have been known to crash in teardown.


if __name__ == "__main__":
    main()
