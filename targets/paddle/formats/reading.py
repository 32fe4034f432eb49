"""Tells which format a program is in, and reads it. None has a magic number.

Every worker imports this to recognise its model, so the readers are imported only when needed.
"""

import re
from pathlib import Path
from typing import TYPE_CHECKING, Literal

from targets.errors import InvalidModel

if TYPE_CHECKING:
    from targets.paddle.program import Program

Format = Literal["naive buffer", "protobuf", "PIR"]
"""PIR is Paddle 3's JSON."""

_HEAD_BYTES = 256
# Before Paddle-Lite 2.3, a naive buffer was these two files, with no header.
HEADERLESS_PROGRAM, HEADERLESS_WEIGHTS = "__model__.nb", "param.nb"

# The meta version, then the optimiser's version, which is a tag or a commit.
_NAIVE_BUFFER = re.compile(rb"[\x00-\x09]\x00(?:v\d+\.\d|[0-9a-f]{7})")
# Block 0, with its index and its parent's index of -1, and then a variable or an operator.
_PROTOBUF = re.compile(
    rb"\x0a[\x80-\xff]{0,4}[\x00-\x7f]\x08\x00\x10(?:\xff{9}\x01|\xff{4}\x0f|\x00)[\x1a\x22]"
)
_PIR = re.compile(rb'\s*\{.*"magic"\s*:\s*"pir"', re.DOTALL)


def detect(path: Path, head: bytes) -> Format | None:
    """By its first bytes, or failing that its name. None for what is no program, like weights."""
    is_named_nb = path.suffix == ".nb" and path.name != HEADERLESS_WEIGHTS
    if _NAIVE_BUFFER.match(head) or (is_named_nb and head[1:2] == b"\0"):
        return "naive buffer"
    is_named_program = path.suffix == ".pdmodel" or path.name == "__model__"
    if _PROTOBUF.match(head) or (is_named_program and head[:1] == b"\x0a"):
        return "protobuf"
    has_weights = path.suffix == ".json" and path.with_suffix(".pdiparams").exists()
    # Some exports come in both forms, and then the older one stands for the model.
    if (_PIR.match(head) or has_weights) and not path.with_suffix(".pdmodel").exists():
        return "PIR"
    return None


def _detect_file(path: Path) -> Format | None:
    with path.open("rb") as file:
        return detect(path, file.read(_HEAD_BYTES))


def read_program(path: Path) -> "Program":
    from targets.paddle.formats import naive_buffer, protobuf

    match _detect_file(path):
        case "naive buffer" if path.name == HEADERLESS_PROGRAM:
            return naive_buffer.read_headerless(path, path.with_name(HEADERLESS_WEIGHTS))
        case "naive buffer":
            return naive_buffer.read(path)
        case "protobuf":
            return protobuf.read(path)
        case "PIR":
            from targets.paddle.formats import pir

            return pir.read(path)
    raise InvalidModel("it is not a Paddle program. Give an .nb file, or a model's folder.")


def find_program(path: Path) -> Path:
    """The main file of the one program in a folder. A file stands for itself."""
    if not path.is_dir():
        return path
    # Copying tools write to a hidden file first.
    programs = [file for file in path.glob("[!.]*") if file.is_file() and _detect_file(file)]
    if len(programs) != 1:
        raise InvalidModel(
            f"the folder holds {len(programs)} Paddle programs. Give the path of one: "
            "an .nb, .pdmodel, .json or __model__ file."
        )
    return programs[0]


def files_of(path: Path) -> list[Path]:
    """The files that `read_program` depends on, and perhaps others."""
    if (form := _detect_file(path)) in ("protobuf", "PIR"):
        from targets.paddle.formats import protobuf

        if form == "PIR":
            return [path, *filter(None, [protobuf.combined_file(path)])]
        return [path, *protobuf.weight_files(path)]
    if path.name == HEADERLESS_PROGRAM:
        return [path, *path.parent.glob(HEADERLESS_WEIGHTS)]
    return [path]
