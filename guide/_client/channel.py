"""Finds or starts the daemon, and carries blocking calls to it, one at a time on a connection."""

import os
import socket
import time
from collections import deque
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from guide import _posix
from guide._client.calls import Call, Result
from guide._daemon_lock import ALREADY_RUNNING, read_claim
from guide._errors import DaemonUnavailable
from guide._paths import Paths
from guide._varlink.framing import Deframer

# Long enough for a daemon that is stopping to finish its requests.
_PATIENCE_SECONDS = 45


class Channel:
    def __init__(self, paths: Paths, *, start: bool = True, timeout: float | None = None) -> None:
        self._timeout = timeout
        self._paths = paths
        self._start = start
        self._socket: socket.socket | None = None
        self._opened_by = 0
        self._deframer = Deframer()
        self._replies: deque[bytes] = deque()

    def call(self, call: Call[Result]) -> Result:
        return call.decode(self.exchange(call))

    def exchange(self, call: Call[Result]) -> bytes:
        """The reply as it came."""
        message = call.encode()
        for _ in range(2 if call.may_repeat else 1):
            try:
                self._send(message)
                reply = self._receive()
            except ConnectionError:
                self.close()
            except BaseException:
                self.close()  # The reply is still to come, and must not answer the next call.
                raise
            else:
                return reply
        raise connection_lost(self._paths)

    def stream(self, call: Call[Result]) -> Iterator[Result]:
        """Every reply to a call that never ends. The channel is closed afterwards."""
        try:
            while True:
                yield self.call(call)
                with suppress(ConnectionError):
                    while True:
                        yield call.decode(self._receive())
                self.close()
                self._start = False  # Follow an upgrade, but never undo `guide stop`.
        finally:
            self.close()

    def close(self) -> None:
        if self._socket is not None:
            self._socket.close()
        self._socket = None
        self._deframer = Deframer()
        self._replies.clear()

    def _send(self, message: bytes) -> None:
        if self._opened_by != os.getpid():  # After a fork, the parent still uses the socket.
            self.close()
        if self._socket is None:
            self._socket = reach_daemon(self._paths, start=self._start)
            self._socket.settimeout(self._timeout)
            self._opened_by = os.getpid()
        self._socket.sendall(message)

    def _receive(self) -> bytes:
        while not self._replies:
            data = self._socket.recv(1 << 16) if self._socket else b""
            if not data:
                raise ConnectionResetError
            self._replies.extend(self._deframer.feed(data))
        return self._replies.popleft()


def reach_daemon(paths: Paths, *, start: bool) -> socket.socket:
    deadline = time.monotonic() + _PATIENCE_SECONDS
    while (connection := _connect(paths)) is None:
        if not start:
            raise DaemonUnavailable(f"No daemon listens at {paths.socket}. Run `guide serve`.")
        if time.monotonic() > deadline:
            raise DaemonUnavailable(
                f"A daemon holds {paths.lock} but does not answer at {paths.socket}. "
                "Run `guide stop`, and try again."
            )
        if not _launch(paths):
            time.sleep(0.05)
    return connection


def connection_lost(paths: Paths) -> DaemonUnavailable:
    return DaemonUnavailable(f"The daemon hung up without answering. See its log, {paths.log}.")


def _connect(paths: Paths) -> socket.socket | None:
    if connection := _try_socket(paths.socket):
        return connection
    # A daemon started from cron or ssh may have had another XDG_RUNTIME_DIR.
    claim = None if paths.home else read_claim(paths)
    return _try_socket(claim.socket) if claim else None


def _try_socket(path: Path) -> socket.socket | None:
    try:
        return _posix.connect_to(path)
    except (FileNotFoundError, ConnectionRefusedError):
        return None
    except OSError as error:
        raise DaemonUnavailable(
            f"Cannot connect to {path} ({error.strerror}). "
            "Check that GUIDE_HOME is a folder of your own."
        ) from None


def _launch(paths: Paths) -> bool:
    """Returns once the socket is listening, or False if another daemon holds the lock."""
    import subprocess

    launcher = subprocess.run(
        _posix.python_command("guide._daemon", "--detach"),
        env=os.environ | ({"GUIDE_HOME": str(paths.home)} if paths.home else {}),
        stdin=subprocess.DEVNULL,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.PIPE,
        text=True,
        errors="replace",
    )
    if launcher.returncode and ALREADY_RUNNING not in launcher.stderr:
        raise DaemonUnavailable(f"The daemon did not start. {launcher.stderr.strip()}")
    return launcher.returncode == 0
