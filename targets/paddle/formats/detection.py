"""Tells Paddle's files from their first bytes, or failing that their names. None has a magic."""

import re
from enum import Enum, auto
from pathlib import Path

HEAD_BYTES = 256
# Before Paddle-Lite 2.3, a naive buffer was these two files, with no header.
HEADERLESS_PROGRAM, HEADERLESS_WEIGHTS = "__model__.nb", "param.nb"

# The meta version, then the optimiser's version, which is a tag or a commit.
_NAIVE_BUFFER = re.compile(rb"[\x00-\x09]\x00(?:v\d+\.\d|[0-9a-f]{7})")
# Block 0, with its index and its parent's index of -1, and then a variable or an operator.
_PROTOBUF = re.compile(
    rb"\x0a[\x80-\xff]{0,4}[\x00-\x7f]\x08\x00\x10(?:\xff{9}\x01|\xff{4}\x0f|\x00)[\x1a\x22]"
)
_PIR = re.compile(rb'\s*\{.*"magic"\s*:\s*"pir"', re.DOTALL)


class Format(Enum):
    NAIVE_BUFFER = auto()
    PROTOBUF = auto()
    PIR = auto()
    """Paddle 3's JSON."""


def detect(path: Path, head: bytes) -> Format | None:
    """The format of a program's main file. None for anything else, weights included."""
    is_named_nb = path.suffix == ".nb" and path.name != HEADERLESS_WEIGHTS
    if _NAIVE_BUFFER.match(head) or (is_named_nb and head[1:2] == b"\0"):
        return Format.NAIVE_BUFFER
    is_named_program = path.suffix == ".pdmodel" or path.name == "__model__"
    if _PROTOBUF.match(head) or (is_named_program and head[:1] == b"\x0a"):
        return Format.PROTOBUF
    has_weights = path.suffix == ".json" and path.with_suffix(".pdiparams").exists()
    # Some exports come in both forms, and then the one that we can read stands for the model.
    if (_PIR.match(head) or has_weights) and not path.with_suffix(".pdmodel").exists():
        return Format.PIR
    return None


def detect_file(path: Path) -> Format | None:
    with path.open("rb") as file:
        return detect(path, file.read(HEAD_BYTES))
