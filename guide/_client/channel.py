"""A blocking connection that carries one call at a time, and reconnects."""

import os
import socket
from collections import deque
from collections.abc import Iterator
from contextlib import suppress

from guide._client.calls import Call, Result
from guide._client.reach import connection_lost, reach_daemon
from guide._paths import Paths
from guide._varlink.framing import Deframer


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
