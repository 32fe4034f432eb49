"""Paddle's own format: a protobuf program, and its weights in one file or in one file each."""

import math
import os
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from google.protobuf.message import DecodeError
from numpy.typing import NDArray

from targets.errors import IncompleteModel, InvalidModel
from targets.paddle.formats.cursor import Cursor, damaged, tensor, text
from targets.paddle.program import DTYPES, Operator, Program, Variable
from targets.paddle.protos import program_pb2 as messages

_FEED_LIST, _FETCH_LIST, _RAW = 9, 10, 17
_VALUE_FIELDS = {
    0: "integer", 1: "real", 2: "text", 3: "integers", 4: "reals", 5: "texts", 6: "flag",
    7: "flags", 8: "block", 9: "long", 10: "blocks", 11: "longs", 12: "doubles", 15: "double",
}  # fmt: skip
_COMBINED_NAMES = ("params", "__params__", "weights")


def read(path: Path) -> Program:
    block = _main_block(path)
    variables = {text(variable.name): _variable(variable) for variable in block.variables}
    weights = _weights(path, {name: variables[name] for name in _weight_names(block)})
    return Program("protobuf", list(map(_operator, block.operators)), variables, weights)


def weight_files(path: Path) -> list[Path]:
    """Those of the program's that are there."""
    if combined := combined_file(path):
        return [combined]
    return list(_separate_files(path, _weight_names(_main_block(path))).values())


def _main_block(path: Path) -> messages.Block:
    try:
        return messages.Program.FromString(path.read_bytes()).blocks[0]
    except (DecodeError, IndexError):
        raise damaged() from None


def _weight_names(block: messages.Block) -> list[str]:
    """In the order of a combined file."""
    names = sorted(
        variable.name
        for variable in block.variables
        if variable.persistable and variable.type.kind not in (_FEED_LIST, _FETCH_LIST, _RAW)
    )
    return list(map(text, names))


def _variable(variable: messages.Variable) -> Variable:
    if not variable.type.HasField("dense"):
        return Variable()
    declared = variable.type.dense.tensor
    return Variable(DTYPES.get(declared.dtype), tuple(declared.dims))


def _operator(operator: messages.Operator) -> Operator:
    attributes = {text(attribute.name): _value(attribute) for attribute in operator.attributes}
    inputs, outputs = (
        {text(slot.name): list(map(text, slot.variables)) for slot in slots}
        for slots in (operator.inputs, operator.outputs)
    )
    return Operator(text(operator.type), inputs, outputs, attributes)


def _value(attribute: messages.Attribute) -> Any:
    if attribute.type not in _VALUE_FIELDS:
        return None
    value = getattr(attribute, _VALUE_FIELDS[attribute.type])
    if isinstance(value, bytes):
        return text(value)
    if isinstance(value, int | float):
        return value
    return [text(item) if isinstance(item, bytes) else item for item in value]


def _weights(path: Path, declared: Mapping[str, Variable]) -> dict[str, NDArray[Any]]:
    if not declared:
        return {}
    if combined := combined_file(path):
        return read_weights(combined, declared)
    files = _separate_files(path, declared)
    missing = [name for name in declared if name not in files]
    if len(missing) == len(declared):
        usual = f"{path.stem}.pdiparams" if path.suffix == ".pdmodel" else "params"
        raise IncompleteModel(
            f"waiting for the weights of {path.name} ({usual}, or a file for each). "
            "Put them in one folder with it."
        )
    if missing:
        raise IncompleteModel(
            f"waiting for {len(missing)} of the weight files of {path.name}, "
            f"such as {missing[0]!r}. Copy the whole folder."
        )
    weights: dict[str, NDArray[Any]] = {}
    for name, variable in declared.items():
        weights |= read_weights(files[name], {name: variable})
    return weights


def _separate_files(path: Path, names: Iterable[str]) -> dict[str, Path]:
    files = {}
    for name in names:
        if os.path.isabs(name) or ".." in Path(name).parts:
            raise InvalidModel(
                f"the name of the weight {name!r} leads outside the model's folder. "
                "Export it again with the weights in one file."
            )
        if os.path.isfile(path.parent / name):
            files[name] = path.parent / name
    return files


def combined_file(path: Path) -> Path | None:
    named = [path.with_suffix(".pdiparams"), *map(path.with_name, _COMBINED_NAMES)]
    # Another program's weights may well have the same shapes, and would pass for ours.
    others = [f for f in path.parent.glob("*.pdiparams") if not _has_a_program(f)]
    candidates = named + others if len(others) == 1 else named
    return next((file for file in candidates if file.is_file() and file != path), None)


def _has_a_program(weights: Path) -> bool:
    return any(weights.with_suffix(suffix).exists() for suffix in (".pdmodel", ".json"))


def read_weights(file: Path, declared: Mapping[str, Variable]) -> dict[str, NDArray[Any]]:
    """The file holds no names, so only their order and their shapes tie weights to a program."""

    def mismatch(fault: str) -> InvalidModel:
        return InvalidModel(
            f"the weights in {file.name} do not match the program: {fault}. "
            "Copy both again, from one export."
        )

    cursor = Cursor(file.read_bytes(), file.name)
    weights: dict[str, NDArray[Any]] = {}
    for name, variable in declared.items():
        if not cursor.remaining:
            raise mismatch(f"it ends after {len(weights)} of {len(declared)} tensors")
        weight = weights[name] = _stored_tensor(cursor, name, file.name)
        shape = variable.shape
        if shape and min(shape) > 0 and weight.shape != shape:
            raise mismatch(f"{name!r} should be {list(shape)} but is {list(weight.shape)}")
    if cursor.remaining:
        raise mismatch(f"{cursor.remaining} bytes are left over")
    return weights


def _stored_tensor(cursor: Cursor, name: str, file_name: str) -> NDArray[Any]:
    first_version = cursor.number("I")
    cursor.items(Cursor.blob)  # Sequence offsets, which mean nothing for a weight.
    if first_version or cursor.number("I"):
        raise damaged(file_name)
    try:
        stored = messages.TensorType.FromString(cursor.take(cursor.number("i")))
    except DecodeError:
        raise damaged(file_name) from None
    size = math.prod(stored.dims) * DTYPES[stored.dtype].itemsize if stored.dtype in DTYPES else 0
    return tensor(name, stored.dtype, list(stored.dims), cursor.take(size))
