"""Paddle-Lite's `.nb` files: a header, the program, and then its weights."""

from pathlib import Path

from targets.errors import IncompleteModel, InvalidModel
from targets.flatbuffer import DamagedFlatbuffer
from targets.paddle.formats import flat, sequential
from targets.paddle.formats.cursor import Cursor, damaged
from targets.paddle.formats.detection import HEADERLESS_PROGRAM, HEADERLESS_WEIGHTS
from targets.paddle.program import Program

_OPTIMISER_VERSION_BYTES = 16
# By meta version.
_READERS = {
    0: (sequential.read_block, sequential.read_weights),
    1: (flat.read_block, flat.read_weight_table),
    2: (flat.read_block, flat.read_weight_stream),
}


def read(path: Path) -> Program:
    if path.name == HEADERLESS_PROGRAM:
        return _read_headerless(path)
    cursor = Cursor(path.read_bytes())
    meta_version = cursor.number("H")
    if meta_version not in _READERS:
        raise InvalidModel(
            f"it has meta version {meta_version}, and only 0, 1 and 2 are known. "
            "Deliver the model that it was optimised from."
        )
    read_block, read_weights = _READERS[meta_version]
    cursor.take(_OPTIMISER_VERSION_BYTES)
    try:
        operators, variables = read_block(cursor.blob())
        weights = read_weights(cursor)
    except DamagedFlatbuffer:
        raise damaged() from None
    if cursor.remaining:
        raise damaged()
    return Program(f"naive buffer, meta version {meta_version}", operators, variables, weights)


def _read_headerless(path: Path) -> Program:
    weights_file = path.with_name(HEADERLESS_WEIGHTS)
    if not weights_file.is_file():
        raise IncompleteModel(f"waiting for {weights_file.name}. Copy the whole folder.")
    operators, variables = sequential.read_block(path.read_bytes())
    weights = sequential.read_weights(Cursor(weights_file.read_bytes(), weights_file.name))
    return Program("naive buffer, in two files", operators, variables, weights)
