"""Keeps a program off the network. MediaPipe sends usage metrics, and has no switch for that."""

import subprocess
from collections.abc import Sequence
from contextlib import suppress
from functools import cache


@cache
def offline_prefix() -> Sequence[str] | None:
    """What goes before the command, or None where user namespaces are not allowed."""
    prefix = ("unshare", "--map-current-user", "--net")
    with suppress(OSError):
        if subprocess.run([*prefix, "true"], capture_output=True).returncode == 0:
            return prefix
    return None
