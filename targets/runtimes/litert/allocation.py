"""Tells a failed allocation from a bad graph or input. LiteRT does not, but errno does."""

import ctypes
import errno
import sys

_errno_location = ctypes.CDLL(None)["__errno_location" if sys.platform == "linux" else "__error"]
_errno_location.restype = ctypes.POINTER(ctypes.c_int)


def has_failed() -> bool:
    """Whether that is this thread's latest failure, since it last asked."""
    latest = _errno_location().contents
    number, latest.value = latest.value, 0
    return bool(number == errno.ENOMEM)
