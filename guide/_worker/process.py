"""The daemon's handle on one worker process."""

import asyncio
import math
import os
import signal
import socket
import subprocess
import tempfile
from collections.abc import Callable
from contextlib import ExitStack
from functools import partial
from typing import IO, cast

import psutil

from guide import _posix
from guide._worker import wire

# The runtimes have their own pools. numpy's would only cost memory and start-up time.
_ENVIRONMENT = {"OPENBLAS_NUM_THREADS": "1", "VECLIB_MAXIMUM_THREADS": "1"}
_WATCHDOG_TICK_SECONDS = 0.25

Outcome = list[bytes] | Exception
"""One answer for each item, or else GuideError, WorkerDied or WorkerTimedOut."""


class WorkerTimedOut(Exception):
    """It took too long, and was stopped."""


class WorkerDied(Exception):
    def __init__(self, exit_status: int, last_line: str) -> None:
        how = signal.strsignal(-exit_status) if exit_status < 0 else f"exit status {exit_status}"
        super().__init__(f"{how}: {last_line}" if last_line else how)
        # Python exits with 1 when it cannot import us, as in the middle of an upgrade.
        self.is_crash = exit_status != 1 and not _posix.was_killed_from_outside(exit_status)


class WorkerProcess(asyncio.Protocol):
    """Takes one request at a time."""

    def __init__(self, process: subprocess.Popen[bytes], errors: IO[bytes]) -> None:
        self.pid = process.pid
        self.is_alive = True
        self.on_death: Callable[[WorkerDied], None] = lambda death: None
        """Called when it ends without having been told to."""
        self.on_timeout: Callable[[], None] = lambda: None
        """Called when it has been stopped for taking too long."""
        self._process = process
        self._errors = errors
        self._loop = asyncio.get_running_loop()
        self._transport: asyncio.Transport
        self._received = bytearray()
        self._on_outcome: Callable[[Outcome], None] | None = None
        self._watchdog: asyncio.TimerHandle | None = None
        self._ticks_left: int | None = None
        self._tick = 0.0
        self._was_stopped = False
        self._reaped = asyncio.Event()

    @classmethod
    async def start(cls) -> "WorkerProcess":
        ours, theirs = socket.socketpair()
        with theirs, ExitStack() as undo:
            undo.enter_context(ours)
            errors = undo.enter_context(tempfile.TemporaryFile())
            process = subprocess.Popen(
                _posix.python_command("guide._worker", str(theirs.fileno()), str(os.getpid())),
                env=os.environ | _ENVIRONMENT,
                stdin=subprocess.DEVNULL,
                stdout=subprocess.DEVNULL,
                stderr=errors,
                pass_fds=[theirs.fileno()],
                start_new_session=True,  # Ctrl-C is for the daemon, which then finishes its calls.
            )
            undo.pop_all()
        worker = cls(process, errors)
        try:
            await worker._loop.create_unix_connection(lambda: worker, sock=ours)
        except BaseException:
            worker.stop()
            raise
        return worker

    def send(
        self, request: bytes, timeout: float | None, on_outcome: Callable[[Outcome], None]
    ) -> None:
        self._on_outcome = on_outcome
        if not self._transport.is_closing():
            self._transport.write(request)
            self._set_watchdog(timeout)
        elif not self.is_alive:
            self._settle(WorkerDied(-signal.SIGKILL, ""))

    def ask(self, request: bytes, timeout: float | None) -> asyncio.Future[list[bytes]]:
        """Cancelling stops nothing."""
        reply: asyncio.Future[list[bytes]] = self._loop.create_future()
        self.send(request, timeout, partial(_settle_future, reply))
        return reply

    def stop(self) -> None:
        self._was_stopped = True
        self.is_alive = False
        self._process.kill()

    async def stop_and_wait(self) -> None:
        """For a loop that is about to close, and must see the process's end first."""
        self.stop()
        await self._reaped.wait()

    def resident_bytes(self) -> int:
        try:
            return int(psutil.Process(self.pid).memory_info().rss)
        except psutil.Error:
            return 0

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self._transport = cast(asyncio.Transport, transport)

    def data_received(self, data: bytes) -> None:
        if self._was_stopped:
            return  # Its files may have been damaged before it answered.
        if self._received or not wire.is_whole(data):
            self._received += data
            if not wire.is_whole(self._received):
                return
            data, self._received = bytes(self._received), bytearray()
        self._settle(wire.decode_reply(data))

    def connection_lost(self, error: Exception | None) -> None:
        self._ticks_left = None
        self._loop.run_in_executor(None, self._process.wait).add_done_callback(self._reap)

    def _reap(self, exit_status: asyncio.Future[int]) -> None:
        self.is_alive = False
        with self._errors as errors:
            errors.seek(max(0, errors.seek(0, os.SEEK_END) - 300))
            lines = errors.read().decode(errors="replace").splitlines()
        last_line = next((line for line in reversed(lines) if not line.startswith("INFO")), "")
        death = WorkerDied(exit_status.result(), last_line.strip())
        if self._was_stopped:
            death.is_crash = False
        else:
            self.on_death(death)
        self._settle(death)
        self._reaped.set()

    def _set_watchdog(self, timeout: float | None) -> None:
        """It counts ticks, so that time spent suspended is one tick and not a timeout.

        A stream of calls shares one timer, which is much cheaper than one each.
        """
        if timeout is None:
            return
        tick = min(timeout / 4, _WATCHDOG_TICK_SECONDS)
        self._ticks_left = math.ceil(timeout / tick) + 1  # The first may be nearly over.
        if self._watchdog and tick != self._tick:
            self._watchdog.cancel()
            self._watchdog = None
        self._tick = tick
        self._watchdog = self._watchdog or self._loop.call_later(tick, self._on_tick)

    def _on_tick(self) -> None:
        self._watchdog = None
        if self._ticks_left is None:
            return
        self._ticks_left -= 1
        if self._ticks_left:
            self._watchdog = self._loop.call_later(self._tick, self._on_tick)
        else:
            self.stop()
            self.on_timeout()
            self._settle(WorkerTimedOut())

    def _settle(self, outcome: Outcome) -> None:
        on_outcome, self._on_outcome, self._ticks_left = self._on_outcome, None, None
        if on_outcome:
            on_outcome(outcome)


def _settle_future(reply: asyncio.Future[list[bytes]], outcome: Outcome) -> None:
    if reply.cancelled():
        return
    if isinstance(outcome, Exception):
        reply.set_exception(outcome)
    else:
        reply.set_result(outcome)
