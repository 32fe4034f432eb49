"""What `guide serve` becomes, and what clients start."""

import os
import socket
import sys

from guide import _posix
from guide._daemon.launch import Launch
from guide._daemon_lock import DaemonLock, take_home
from guide._errors import DaemonUnavailable
from guide._paths import Paths


def main() -> None:
    launch = Launch.parse(sys.argv[1:])
    paths = Paths.find()
    os.umask(0o077)
    os.chdir("/")
    if paths.home:
        os.environ["GUIDE_HOME"] = str(paths.home)
    os.environ["PYDANTIC_DISABLE_PLUGINS"] = "1"  # A plugin would be shown every input.
    _posix.hold_stop_signals()
    lock = _lock_of(paths, launch)
    if launch.detach:
        _posix.detach(paths.log)
    lock.announce(paths)

    # Only now: callers already queue at the socket, and a daemon that lost the lock has left.
    from guide._daemon.daemon import run

    flags, is_quiet = launch.switches, launch.detach or launch.quiet
    if run(paths, lock, flags, is_quiet=is_quiet, idle_seconds=launch.exit_when_idle):
        descriptors = [lock.descriptor, lock.listener.fileno()]
        successor = launch._replace(
            detach=False, quiet=is_quiet, activated=lock.is_activated, inherit=descriptors
        )
        _posix.replace_process(successor.command(), descriptors)
    os._exit(0)  # A thread may be deep in a copy that nobody wants any more.


def _lock_of(paths: Paths, launch: Launch) -> DaemonLock:
    if launch.inherit:
        lock, listener = launch.inherit
        return DaemonLock(lock, socket.socket(fileno=listener), launch.activated)
    try:
        return take_home(paths)
    except DaemonUnavailable as error:
        sys.exit(error.message)


if __name__ == "__main__":
    main()
