"""Reads safetensors files, one tensor or a few rows at a time."""

import json
import math
import os
import re
import weakref
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from safetensors import SafetensorError, safe_open

from targets.checkpoint import layout
from targets.errors import IncompleteModel, InvalidModel

Floats = NDArray[np.float32]

# numpy has no bfloat16, which is the upper half of a float32.
_STORAGE = {"F32": "<f4", "F16": "<f2", "BF16": "<u2", "F64": "<f8"}
_MODEL_PREFIX = re.compile(r"^(bert|distilbert|roberta)\.")
_OLD_NAMES = {"gamma": "weight", "beta": "bias"}


@dataclass(frozen=True)
class Stored:
    """Where a tensor lies. The library tells no offsets, and reading rows needs them."""

    path: Path
    offset: int
    dtype: str
    shape: tuple[int, ...]


class Table:
    """An embedding table that stays in its file. Mapped, a row would bring its neighbours in."""

    def __init__(self, stored: Stored) -> None:
        self._start = stored.offset
        self._dtype = np.dtype(_STORAGE[stored.dtype])
        self._row_bytes = stored.shape[1] * self._dtype.itemsize
        self._file = os.open(stored.path, os.O_RDONLY)
        weakref.finalize(self, os.close, self._file)

    def __getitem__(self, indices: NDArray[np.intp]) -> Floats:
        size = self._row_bytes
        rows = [os.pread(self._file, size, self._start + size * i) for i in indices.tolist()]
        return _as_float32(
            np.frombuffer(bytearray().join(rows), self._dtype).reshape(len(rows), -1)
        )


class Weights:
    """A checkpoint's tensors, named as in a bare encoder: without `bert.` and the like."""

    def __init__(self, main_file: Path) -> None:
        self.tensors = {
            _plain_name(name): stored
            for shard in _shards(main_file)
            for name, stored in _index(shard)
        }

    def __contains__(self, name: str) -> bool:
        return name in self.tensors

    @property
    def count(self) -> int:
        return sum(map(self.length, self.tensors))

    def length(self, name: str) -> int:
        return math.prod(self._stored(name).shape)

    def read(self, name: str, *shape: int) -> Floats:
        """A copy, read and not mapped, so that it leaves memory when it is dropped."""
        stored = self._find(name, *shape)
        values = np.fromfile(
            stored.path, _STORAGE[stored.dtype], math.prod(shape), offset=stored.offset
        )
        return _as_float32(values).reshape(shape)

    def table(self, name: str, *shape: int) -> Table:
        return Table(self._find(name, *shape))

    def _find(self, name: str, *shape: int) -> Stored:
        stored = self._stored(name)
        if stored.shape != shape:
            raise InvalidModel(
                f"{name} is {list(stored.shape)}, but config.json implies {list(shape)}. "
                "Copy the config that belongs to these weights."
            )
        if stored.dtype not in _STORAGE:
            raise InvalidModel(
                f"{name} is stored as {stored.dtype}. Use a checkpoint in float32, float16 or "
                'bfloat16, and set precision = "int8" to quantise it.'
            )
        return stored

    def _stored(self, name: str) -> Stored:
        if name not in self.tensors:
            raise InvalidModel(
                f"it has no tensor {name}, which config.json implies. "
                "Save the whole model again, with its config."
            )
        return self.tensors[name]


def _shards(main_file: Path) -> list[Path]:
    if main_file.name == layout.SHARD_INDEX:
        names = layout.shard_names(main_file)
        return [layout.listed(main_file.parent, name, main_file.name) for name in names]
    if layout.is_shard(main_file):
        raise IncompleteModel(f"waiting for {layout.SHARD_INDEX}, which lists the shards.")
    return [layout.require(main_file)]


def _index(path: Path) -> Iterator[tuple[str, Stored]]:
    try:
        safe_open(path, "numpy")  # Checks that the header and the data fit each other exactly.
    except SafetensorError as error:
        raise InvalidModel(
            f"{path.name} is truncated or damaged ({error}). Copy it again."
        ) from None
    with path.open("rb") as file:
        header = json.loads(file.read(int.from_bytes(file.read(8), "little")))
        start = file.tell()
    for name, entry in header.items():
        if name != "__metadata__":
            offset = start + entry["data_offsets"][0]
            yield name, Stored(path, offset, entry["dtype"], tuple(entry["shape"]))


def _plain_name(name: str) -> str:
    module, _, parameter = _MODEL_PREFIX.sub("", name).rpartition(".")
    return f"{module}.{_OLD_NAMES.get(parameter, parameter)}"


def _as_float32(values: NDArray[Any]) -> Floats:
    if values.dtype == np.uint16:
        return (values.astype(np.uint32) << 16).view(np.float32)
    return values.astype(np.float32, copy=False)
