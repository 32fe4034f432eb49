"""Reads a program in whichever format it is."""

from pathlib import Path

from targets.errors import InvalidModel
from targets.paddle.formats import naive_buffer, protobuf
from targets.paddle.formats.detection import (
    HEADERLESS_PROGRAM,
    HEADERLESS_WEIGHTS,
    Format,
    detect_file,
)
from targets.paddle.program import Program


def read_program(path: Path) -> Program:
    match detect_file(path):
        case Format.NAIVE_BUFFER:
            return naive_buffer.read(path)
        case Format.PROTOBUF:
            return protobuf.read(path)
        case Format.PIR:
            raise InvalidModel(
                "it is a Paddle 3 JSON (PIR) program, which Paddle-Lite cannot run. Export the "
                "older .pdmodel form: set FLAGS_enable_pir_api=0 in the environment before "
                "importing paddle and calling paddle.jit.save, or use Paddle 2.6."
            )
    raise InvalidModel("it is not a Paddle program. Give an .nb file, or a model's folder.")


def find_program(path: Path) -> Path:
    """The main file of the one program in a folder. A file stands for itself."""
    if not path.is_dir():
        return path
    # Copying tools write to a hidden file first.
    programs = [file for file in path.glob("[!.]*") if file.is_file() and detect_file(file)]
    if len(programs) != 1:
        raise InvalidModel(
            f"the folder holds {len(programs)} Paddle programs. Give the path of one: "
            "an .nb, .pdmodel or __model__ file."
        )
    return programs[0]


def files_of(path: Path) -> list[Path]:
    """The files that `read_program` depends on, and perhaps others."""
    if detect_file(path) is Format.PROTOBUF:
        return [path, *protobuf.weight_files(path)]
    if path.name == HEADERLESS_PROGRAM:
        return [path, *path.parent.glob(HEADERLESS_WEIGHTS)]
    return [path]
