"""Finds the daemon, and starts it if need be."""

import os
import socket
import time
from pathlib import Path

from guide import _posix
from guide._daemon_lock import ALREADY_RUNNING, read_claim
from guide._errors import DaemonUnavailable
from guide._paths import Paths

# Long enough for a daemon that is stopping to finish its requests.
_PATIENCE_SECONDS = 45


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
