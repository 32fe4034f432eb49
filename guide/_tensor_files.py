"""Tensors in files: numpy's .npy and .npz, and JSON."""

import io
import json
import os
import re
import sys
import zipfile
import zlib
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cache
from pathlib import Path
from tokenize import TokenError
from typing import Any

import numpy as np
from numpy.typing import NDArray

from guide._errors import EmptyOrInvalidInput
from guide._model_io import write_model
from guide._results import RunResult
from guide._tasks.run import EncodedTensor
from guide._tensors import encode_array
from targets.tensors import InputSpec, Tensor

_MARKS = (b"\x93NUMPY", b"PK\x03\x04", b"PK\x05\x06")
_POSITIONAL_MEMBER = re.compile(r"arr_\d+")
"""What `numpy.savez` calls an array that it is given no name for."""
# numpy parses a header as Python, and zipfile has its own errors for what it cannot unpack.
_DAMAGE = (
    *(ValueError, EOFError, MemoryError, SyntaxError, TokenError),
    *(zipfile.BadZipFile, zlib.error, RuntimeError),
)


class Unreadable(Exception):
    """The end of a sentence about a file."""


def read_arrays(data: bytes) -> list[Tensor]:
    """Raises Unreadable."""
    try:
        loaded = np.load(io.BytesIO(data), allow_pickle=False)
        arrays: Mapping[str, Any] = {"arr_0": loaded} if isinstance(loaded, np.ndarray) else loaded
        tensors = [
            Tensor(array, None if _POSITIONAL_MEMBER.fullmatch(name) else name)
            for name, array in arrays.items()
        ]
    except _DAMAGE:
        raise Unreadable(
            "is cut short, damaged, or holds pickled objects. Save plain arrays with numpy.save."
        ) from None
    if not all(isinstance(tensor.array, np.ndarray) for tensor in tensors):
        raise Unreadable("is a zip of something other than arrays. Save them with numpy.savez.")
    return tensors


def for_run(tensors: Sequence[Tensor]) -> list[EncodedTensor]:
    return [
        EncodedTensor(
            **encode_array(each.array), name=each.name, lod=[*map(list, each.lod or ())] or None
        )
        for each in tensors
    ]


def read_inputs(
    sources: Sequence[str], find_specs: Callable[[], Sequence[InputSpec]]
) -> list[Tensor]:
    """Each source is FILE or NAME=FILE. The model's inputs are looked up only to type JSON."""
    find_specs = cache(find_specs)
    tensors: list[Tensor] = []

    def dtype_of(name: str | None, position: int) -> np.dtype[Any] | None:
        specs = find_specs()
        named = [spec for spec in specs if spec.name == name]
        candidates = (named or specs) if name else specs[len(tensors) + position :][:1]
        dtypes = {spec.dtype for spec in candidates}
        return dtypes.pop() if len(dtypes) == 1 else None

    for source in sources:
        is_named = "=" in source and not os.path.exists(source)
        name, file = source.split("=", 1) if is_named else (None, source)
        data = sys.stdin.buffer.read() if file == "-" else Path(file).expanduser().read_bytes()
        try:
            is_numpy = data.startswith(_MARKS)
            found = read_arrays(data) if is_numpy else _from_json(data, name, dtype_of)
            if name and len(found) != 1:
                raise Unreadable(f"holds {len(found)} arrays. Leave out {name}=.")
        except Unreadable as error:
            raise EmptyOrInvalidInput(f"{'The input' if file == '-' else file} {error}") from None
        tensors += [replace(found[0], name=name)] if name else found

    names = [tensor.name for tensor in tensors if tensor.name]
    if twice := [name for name in names if names.count(name) > 1]:
        raise EmptyOrInvalidInput(f"The input {twice[0]} is given twice. Give it once.")
    return tensors


def as_json(result: RunResult) -> str:
    """Values by name, in the form that is read. JSON has no NaN or infinity, so they are null."""
    outputs: dict[str, object] = {name: _values(array) for name, array in result.outputs.items()}
    outputs |= {name: {"values": outputs[name], "lod": lod} for name, lod in result.lod.items()}
    return json.dumps(outputs)


def write_outputs(result: RunResult, path: Path) -> None:
    """In the format that the suffix names. A .npy file takes the first output."""
    file = io.BytesIO()
    match path.suffix.lower():
        case ".npy":
            np.save(file, next(iter(result.outputs.values())), allow_pickle=False)
        case ".npz":
            # numpy.savez would take an output called `file` for its own argument.
            with zipfile.ZipFile(file, "w") as archive:
                for name, array in result.outputs.items():
                    with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                        np.save(member, array, allow_pickle=False)
        case _:
            file.write(f"{as_json(result)}\n".encode())
    write_model(path, file.getvalue())  # It follows links, and keeps a private file private.


def _from_json(
    data: bytes, name: str | None, dtype_of: Callable[[str | None, int], np.dtype[Any] | None]
) -> list[Tensor]:
    try:
        document = json.loads(data)
    except json.JSONDecodeError as error:
        raise Unreadable(
            f"is not .npy, .npz or JSON (line {error.lineno}: {error.msg}). "
            'JSON inputs look like [[1, 2]] or {"x": [[1, 2]]}.'
        ) from None
    except (ValueError, RecursionError):
        raise Unreadable("is not .npy, .npz or JSON in UTF-8. Save it as one of them.") from None
    is_by_name = isinstance(document, dict) and not _is_long_form(document)
    tensors = []
    for position, (key, given) in enumerate(document.items() if is_by_name else [(None, document)]):
        fields = given if _is_long_form(given) else {"values": given}
        dtype = fields.get("dtype") or dtype_of(name or key, position)
        tensors.append(Tensor(_array(fields["values"], dtype), key, _lod(fields.get("lod"))))
    return tensors


def _is_long_form(given: object) -> bool:
    return isinstance(given, dict) and "values" in given and bool(given.keys() & {"dtype", "lod"})


def _array(values: object, wanted: Any) -> NDArray[Any]:
    try:
        array = np.array(values)
    except ValueError:
        raise Unreadable("has rows of different lengths. Make them equal.") from None
    if array.dtype.kind == "O":
        raise Unreadable("holds null, an object or a huge number. Give lists of plain values.")
    dtype = _dtype(np.float32 if wanted is None and array.dtype.kind == "f" else wanted)
    if wanted is not None and array.dtype.kind == "U" and dtype.kind not in "SU":
        raise Unreadable(f"holds text where {dtype.name} is expected. Write numbers unquoted.")
    if dtype.kind in "SU" or (wanted is None and array.dtype.kind != "f"):
        return array  # If that is not what the model takes, it says so itself.
    with np.errstate(invalid="ignore", over="ignore"):
        typed = array.astype(dtype)
    is_rounded = dtype.kind in "fc" and np.array_equal(np.isfinite(typed), np.isfinite(array))
    if not is_rounded and not np.array_equal(typed, array):
        raise Unreadable(f"has values that {dtype.name} cannot hold. Scale or round them first.")
    return typed


def _dtype(name: Any) -> np.dtype[Any]:
    with suppress(TypeError, ValueError, SyntaxError):
        dtype: np.dtype[Any] = np.dtype(name)
        if dtype.kind in "biufcSU":  # No model takes records, dates or objects.
            return dtype
    raise Unreadable("names an unknown dtype. Give numpy's name, such as float32.")


def _lod(given: Any) -> list[list[int]] | None:
    is_lists = isinstance(given, list) and all(isinstance(level, list) for level in given)
    if given is None or (is_lists and all(type(n) is int for level in given for n in level)):
        return given or None
    raise Unreadable("has a lod that is not lists of whole numbers, such as [[0, 3, 5]].")


def _values(array: NDArray[Any]) -> object:
    if array.dtype.kind == "S":
        return np.strings.decode(array, "utf-8", "replace").tolist()
    if array.dtype.kind == "c":
        return _values(np.stack([array.real, array.imag], axis=-1))
    if array.dtype.kind == "f":
        shortest = array.astype(str).astype(float)  # 0.1, not 0.10000000149011612.
        return np.where(np.isfinite(array), shortest, np.array(None)).tolist()
    return array.tolist()
