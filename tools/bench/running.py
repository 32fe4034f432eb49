"""How a benchmark's process starts and ends."""

import os
import signal
import sys
from collections.abc import Callable, Sequence
from typing import NoReturn

from tools.bench.errors import CannotMeasure


def run_main(main: Callable[[Sequence[str]], int]) -> NoReturn:
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)  # Or every start would time the compiler.
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # So that servers are stopped.
    try:
        sys.exit(main(sys.argv[1:]))
    except CannotMeasure as error:
        sys.exit(str(error))
    except KeyboardInterrupt:
        sys.exit("Interrupted.")
