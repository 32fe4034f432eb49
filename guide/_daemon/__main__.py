"""What `guide serve` becomes, and what clients start. Its arguments are private."""

import argparse
import os
import socket
import sys

from guide import _posix
from guide._daemon.claim import Tenure, take_home
from guide._errors import DaemonUnavailable
from guide._paths import Paths

_SWITCHES = ("enable_features", "disable_features", "model_overrides")


def main() -> None:
    arguments = _parse_arguments()
    paths = Paths.find()
    os.umask(0o077)
    os.chdir("/")
    if paths.home:
        os.environ["GUIDE_HOME"] = str(paths.home)
    os.environ["PYDANTIC_DISABLE_PLUGINS"] = "1"  # A plugin would be shown every input.
    _posix.hold_stop_signals()
    tenure = _tenure_of(paths, arguments)
    if arguments.detach:
        _posix.detach(paths.log)
    tenure.announce(paths)

    # Only now: callers already queue at the socket, and a daemon that lost the lock has left.
    from guide._daemon.daemon import run
    from guide._settings.layers import Flags

    switches = {name: getattr(arguments, name) for name in _SWITCHES}
    is_quiet, idle_seconds = arguments.detach or arguments.quiet, arguments.exit_when_idle
    if run(paths, tenure, Flags(**switches), is_quiet=is_quiet, idle_seconds=idle_seconds):
        descriptors = [tenure.lock, tenure.listener.fileno()]
        again = [f"--{name}={value}" for name, values in switches.items() for value in values]
        again += ["--inherit", *map(str, descriptors), f"--exit-when-idle={idle_seconds}"]
        again += ["--quiet"] * is_quiet + ["--activated"] * tenure.is_activated
        _posix.replace_process(_posix.python_command("guide._daemon", *again), descriptors)
    os._exit(0)  # A thread may be deep in a copy that nobody wants any more.


def _parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="guide-daemon")
    parser.add_argument("--detach", action="store_true")
    # An older release passes these to a newer one, so they may be added to but never changed.
    parser.add_argument("--quiet", action="store_true")
    parser.add_argument("--activated", action="store_true")
    parser.add_argument("--exit-when-idle", type=int, default=0)
    parser.add_argument("--inherit", nargs=2, type=int, metavar=("LOCK", "LISTENER"))
    for name in _SWITCHES:
        parser.add_argument(f"--{name}", action="append", default=[])
    return parser.parse_args()


def _tenure_of(paths: Paths, arguments: argparse.Namespace) -> Tenure:
    if arguments.inherit:
        lock, listener = arguments.inherit
        return Tenure(lock, socket.socket(fileno=listener), arguments.activated)
    try:
        return take_home(paths)
    except DaemonUnavailable as error:
        sys.exit(error.message)


if __name__ == "__main__":
    main()
