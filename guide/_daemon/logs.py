"""The daemon's log. Inputs never reach it."""

import logging
from contextlib import suppress
from logging.handlers import RotatingFileHandler
from pathlib import Path

from guide._wording import printable

_MAX_BYTES = 1 << 20


class _OneLineFormatter(logging.Formatter):
    """Messages quote file names, which must not forge lines or steer a terminal."""

    def format(self, record: logging.LogRecord) -> str:
        return printable(super().format(record))


def start_logging(path: Path, *, also_to_stderr: bool) -> None:
    handlers: list[logging.Handler] = [logging.StreamHandler()] if also_to_stderr else []
    with suppress(OSError):
        handlers.append(RotatingFileHandler(path, "a", _MAX_BYTES, 1, encoding="utf-8"))
    for handler in handlers:
        handler.setFormatter(_OneLineFormatter("%(asctime)s %(levelname)s %(message)s"))
    logging.raiseExceptions = False  # A full disk is no reason to stop serving.
    logging.basicConfig(level=logging.WARNING, handlers=handlers)
    logging.getLogger("guide").setLevel(logging.INFO)
