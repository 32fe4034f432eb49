"""Runs one function in a process of its own.

Reading a delivery takes protobuf and cryptography. In the daemon they would stay resident for
life, and be a quarter of its memory.
"""

import errno
import os
import pickle
import subprocess
import sys
from collections.abc import Callable
from typing import ParamSpec, TypeVar

from guide import _posix

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")


def in_subprocess(function: Callable[Arguments, Result]) -> Callable[Arguments, Result]:
    """The same function, blocking as before. Raises OSError if its process fails."""

    def run(*args: Arguments.args, **kwargs: Arguments.kwargs) -> Result:
        process = subprocess.run(
            _posix.python_command(__name__, str(os.getpid())),
            input=pickle.dumps((function, args, kwargs)),
            capture_output=True,
            start_new_session=True,
        )
        if process.returncode:
            raise OSError(errno.EINTR, f"its reader ended with status {process.returncode}")
        result: Result | Exception = pickle.loads(process.stdout)
        if isinstance(result, Exception):
            raise result
        return result

    return run


def main() -> None:
    _posix.die_with_parent(int(sys.argv[1]))
    function, args, kwargs = pickle.load(sys.stdin.buffer)
    try:
        result = function(*args, **kwargs)
    except Exception as error:
        result = error
    pickle.dump(result, sys.stdout.buffer)


if __name__ == "__main__":
    main()
