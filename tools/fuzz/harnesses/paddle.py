"""Paddle programs: each format's reader, and the lowering as far as a loaded ONNX graph."""

import json
from collections.abc import Iterator
from functools import cache
from pathlib import Path
from typing import Annotated, Literal

import numpy as np
from pydantic import BaseModel, ConfigDict, Field, ValidationError

from targets.errors import InvalidModel
from targets.executor import LoadOptions
from targets.paddle.description import describe_file
from targets.paddle.formats.reading import (
    HEADERLESS_PROGRAM,
    HEADERLESS_WEIGHTS,
    files_of,
    read_program,
)
from targets.paddle.lowering.lower import lower
from targets.paddle.program import Operator, Program, Variable
from targets.runtimes.onnx.session import OnnxSession
from tools.fuzz.harness import (
    Harness,
    join_files,
    reference_files,
    require_plain,
    split_files,
    write_files,
)
from tools.fuzz.naive_buffers import naive_buffer, sequential_parts
from tools.fuzz.paddle_programs import optimised_programs, unrecorded_programs
from tools.paddle_cases import CASES, JSON_RECORDING, RECORDING

_PROGRAM, _WEIGHTS = "model.pdmodel", "model.pdiparams"

_Integer = Annotated[int, Field(ge=-(2**63), lt=2**63)]
_Dtype = Literal["bool", "int8", "int16", "int32", "int64", "float16", "float32", "float64"]
_Scalar = bool | _Integer | float | str | None
_Attribute = _Scalar | list[bool] | list[_Integer] | list[float] | list[str]


class _Listing(BaseModel):
    """A program as JSON. It admits only what some file could hold."""

    model_config = ConfigDict(strict=True)

    operators: list[tuple[str, dict[str, list[str]], dict[str, list[str]], dict[str, _Attribute]]]
    variables: dict[str, tuple[_Dtype | None, list[_Integer] | None]]
    weights: dict[
        str, tuple[_Dtype, Annotated[list[Annotated[int, Field(ge=0, le=32)]], Field(max_length=4)]]
    ]

    def program(self) -> Program:
        variables = {
            name: Variable(dtype and np.dtype(dtype), None if shape is None else tuple(shape))
            for name, (dtype, shape) in self.variables.items()
        }
        weights = {name: np.ones(shape, dtype) for name, (dtype, shape) in self.weights.items()}
        return Program("listing", [Operator(*each) for each in self.operators], variables, weights)


def _listing(program: Program) -> bytes:
    listing = {
        "operators": program.operators,
        "variables": {
            name: [each.dtype.name, each.shape]
            for name, each in program.variables.items()
            if each.dtype is not None
        },
        "weights": {name: [each.dtype.name, each.shape] for name, each in program.weights.items()},
    }
    return json.dumps(listing).encode()


def _recorded_files() -> Iterator[tuple[bytes, bytes]]:
    """The programs and weights that paddlepaddle wrote, of one operator each."""
    with np.load(RECORDING) as recording:
        for name in CASES:
            yield recording[f"{name}/program"].tobytes(), recording[f"{name}/weights"].tobytes()


def _programs(folder: Path) -> Iterator[Program]:
    yield from optimised_programs()
    yield from unrecorded_programs()
    for program, weights in _recorded_files():
        write_files(folder, {_PROGRAM: program, _WEIGHTS: weights})
        yield read_program(folder / _PROGRAM)


def _read(folder: Path, files: dict[str, bytes]) -> None:
    """The first file is the program. Describing it lowers it too."""
    write_files(folder, files)
    path = folder / next(iter(files))
    files_of(path)
    require_plain(describe_file(path))


def _check_protobuf(data: bytes, folder: Path) -> None:
    files = split_files(data, _PROGRAM, _WEIGHTS, "Filter_0", "W_0")
    _read(folder, {name: content for name, content in files.items() if content or name == _PROGRAM})


def _protobufs(folder: Path) -> Iterator[bytes]:
    for program, weights in _recorded_files():
        yield join_files(program, weights)
        if weights:
            yield join_files(program, b"", weights, weights)  # A file for each weight.


def _check_json(data: bytes, folder: Path) -> None:
    """Beside the weights of the one seed that has any."""
    write_files(folder, {"model.json": data, _WEIGHTS: _recorded_json("attention", "weights")})
    require_plain(describe_file(folder / "model.json"))
    OnnxSession(lower(read_program(folder / "model.json"))[0], LoadOptions())


@cache
def _recorded_json(network: str, part: str) -> bytes:
    with np.load(JSON_RECORDING) as recording:
        return bytes(recording[f"{network}/{part}"].tobytes())


def _check_naive_buffer(data: bytes, folder: Path) -> None:
    files = split_files(data, HEADERLESS_PROGRAM, HEADERLESS_WEIGHTS)
    _read(folder, files if len(files) > 1 else {"model.nb": data})


def _naive_buffers(folder: Path) -> Iterator[bytes]:
    for program in optimised_programs():
        yield join_files(*sequential_parts(program))
        yield from (naive_buffer(program, meta_version) for meta_version in range(3))
    yield from reference_files("paddle/rnet/x86_w16.nb")


def _check_lowering(data: bytes, folder: Path) -> None:
    graph, signature = lower(_Listing.model_validate_json(data).program())
    signature.to_json()
    OnnxSession(graph, LoadOptions())


PROTOBUF = Harness(check=_check_protobuf, refusals=(InvalidModel,), seeds=_protobufs)
JSON = Harness(
    check=_check_json,
    refusals=(InvalidModel,),
    seeds=lambda _: (
        _recorded_json(name, "program") for name in ("attention", "arithmetic", "shapes")
    ),
    is_json=True,
)
NAIVE_BUFFER = Harness(check=_check_naive_buffer, refusals=(InvalidModel,), seeds=_naive_buffers)
LOWERING = Harness(
    check=_check_lowering,
    refusals=(InvalidModel, ValidationError),
    seeds=lambda folder: map(_listing, _programs(folder)),
    is_json=True,
)
