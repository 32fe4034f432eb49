"""One daemon per home. Whoever holds the lock owns the socket, and says so in the lock file."""

import os
import socket
from dataclasses import dataclass
from pathlib import Path

from guide import _posix
from guide._errors import DaemonUnavailable
from guide._paths import Paths

ALREADY_RUNNING = "A daemon is already running"


@dataclass(frozen=True)
class Claim:
    """What the lock file says. Its daemon may have died since."""

    pid: int
    socket: Path


@dataclass(frozen=True)
class DaemonLock:
    """The lock and the listening socket. Both pass to the daemon that follows an upgrade."""

    descriptor: int
    listener: socket.socket
    is_activated: bool = False
    """The service manager owns the socket, and goes on listening when the daemon exits."""

    def still_holds(self, paths: Paths) -> bool:
        """False once the lock file has been deleted, when another daemon could start."""
        try:
            return os.path.samestat(os.fstat(self.descriptor), paths.lock.stat())
        except FileNotFoundError:
            return False

    def announce(self, paths: Paths) -> None:
        text = b"%d\n%b" % (os.getpid(), os.fsencode(paths.socket))
        try:
            os.pwrite(self.descriptor, text, 0)
            os.ftruncate(self.descriptor, len(text))
        except OSError:
            pass  # On a full disk, the lock itself still holds.


def take_home(paths: Paths) -> DaemonLock:
    try:
        paths.make_folders()
        lock = _posix.try_lock(paths.lock)
        if lock is None:
            claim = read_claim(paths)
            where = f" (pid {claim.pid}, at {claim.socket})" if claim else ""
            raise DaemonUnavailable(f"{ALREADY_RUNNING}{where}. `guide stop` ends it.")
        if activated := _posix.activated_listener():
            return DaemonLock(lock, activated, is_activated=True)
        return DaemonLock(lock, _posix.listen_on(paths.socket))
    except OSError as error:
        raise DaemonUnavailable(
            f"Cannot use {error.filename or paths.socket} ({error.strerror}). "
            "Move what is in the way, or set GUIDE_HOME to a folder of your own."
        ) from None


def read_claim(paths: Paths) -> Claim | None:
    try:
        pid, _, path = paths.lock.read_bytes().partition(b"\n")
        return Claim(int(pid), Path(os.fsdecode(path)))
    except (OSError, ValueError):
        return None


def is_home_taken(paths: Paths) -> bool:
    if not paths.lock.exists():
        return False
    lock = _posix.try_lock(paths.lock)
    if lock is not None:
        os.close(lock)
    return lock is None
