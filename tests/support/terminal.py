"""Runs the command line with some of its streams on a terminal."""

import os
import pty
import subprocess
from contextlib import suppress

from tools.home import GUIDE


def shown_on_terminal(home, *arguments, streams=("stdout", "stderr")):
    screen, device = pty.openpty()
    routes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.DEVNULL)
    routes |= dict.fromkeys(streams, device)
    environment = home.environment | {"TERM": "xterm", "COLUMNS": "120"}
    shown = b""
    with subprocess.Popen([*GUIDE, *map(str, arguments)], env=environment, **routes):
        os.close(device)
        with suppress(OSError):  # Linux ends a terminal's output with EIO.
            while chunk := os.read(screen, 1 << 16):
                shown += chunk
    os.close(screen)
    return shown.decode()
