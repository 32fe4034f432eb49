"""Reads `lang_id.model`, the FlatBuffers form that the network has had since Android 10.

Numbers are slots in its two schemas.
"""

import zlib
from typing import Any

import numpy as np
from numpy.typing import NDArray

from targets.flatbuffer import DamagedFlatbuffer, FlatbufferTable
from targets.memory_image.model_file import (
    NETWORK_INPUT,
    ONLY_NETWORK,
    ImageModel,
    chain_layers,
    finite,
)
from targets.memory_image.network import EmbeddingTable, Floats, Network, from_bfloat16
from targets.memory_image.text_spec import FEATURES
from targets.memory_image.wire import damaged

_LABELS = "supported_languages"
_FLOAT, _EIGHT_BIT, _FOUR_BIT, _BFLOAT16 = range(4)
_FLOATS, _BYTES, _SCALES = 3, 4, 5
_CHECKSUMMED = {"Parameters": ("name", "value"), "Inputs": ("name", "type", "sub-type", "data")}


def read_model(content: memoryview | bytes) -> ImageModel:
    """Raises InvalidModel unless every offset, size and shape agrees with the others."""
    try:
        root = FlatbufferTable.root(memoryview(content))
        if root.has(2) and root.number(2, "I") != checksum(root):
            raise damaged("its CRC-32 does not match its content")
        parameters = {each.text(0): each.text(1) for each in root.tables(0)}
        found = [each.view(3) for each in root.tables(1) if each.text(0) == NETWORK_INPUT]
        if not found or bytes(found[0][4:8]) != b"NS00":
            raise damaged(f"it has no network named {NETWORK_INPUT}")
        network = _network(FlatbufferTable.root(found[0]))
    except DamagedFlatbuffer:
        raise damaged(f"its tables do not fit in its {len(content):,} bytes") from None

    if missing := {FEATURES, _LABELS}.difference(parameters):
        raise damaged(f"it lacks the parameter {min(missing)}")
    labels = parameters[_LABELS].split(",")
    if len(labels) != network.classes:
        raise damaged(f"it lists {len(labels)} labels for {network.classes} outputs")
    return ImageModel({ONLY_NETWORK: network}, parameters, labels, is_flatbuffer=True)


def checksum(root: FlatbufferTable) -> int:
    crc = 0
    for slot, (title, fields) in enumerate(_CHECKSUMMED.items()):
        crc = zlib.crc32(f"|{title}:".encode(), crc)
        for item in root.tables(slot):
            for field, name in enumerate(fields):
                crc = zlib.crc32(item.view(field), zlib.crc32(f"|{name}:".encode(), crc))
    return crc


def _network(root: FlatbufferTable) -> Network:
    chunks, layers = root.tables(0), root.tables(1)
    counts = [chunk.number(1, "i") for chunk in chunks]
    if min(counts, default=0) < 1:
        raise damaged(f"its tables take {counts[:20]} features")
    if len(layers) < 2:
        raise damaged(f"it has {len(layers)} layers, and so no hidden one")
    tables = [_table(_Matrix(chunk, 0, f"table {at}")) for at, chunk in enumerate(chunks)]
    weights = [_floats(_Matrix(layer, 0, f"layer {at}")) for at, layer in enumerate(layers)]
    biases = [_floats(_Matrix(layer, 1, f"bias {at}")) for at, layer in enumerate(layers)]
    *hidden, softmax = chain_layers(weights, biases)
    network = Network(tables, counts, hidden, softmax)
    if network.dense_size:
        inputs = len(weights[0])
        raise damaged(f"its tables give {inputs - network.dense_size} values for {inputs} inputs")
    return network


class _Matrix:
    def __init__(self, holder: FlatbufferTable, slot: int, name: str) -> None:
        if (table := holder.table(slot)) is None:
            raise damaged(f"{name} is missing")
        self._table, self.name = table, name
        self.columns, self.type = table.number(1, "i"), table.number(2, "b")

    def array(self, slot: int, dtype: str, columns: int) -> NDArray[Any]:
        rows, size = self._table.number(0, "i"), np.dtype(dtype).itemsize
        data = self._table.view(slot, 1 if slot == _BYTES else size)
        if min(rows, columns) < 1 or len(data) != rows * columns * size:
            shape = f"{rows} x {columns} {np.dtype(dtype).name}"
            raise damaged(f"{self.name} needs {shape}, which does not fit its {len(data):,} bytes")
        return np.frombuffer(data, dtype).reshape(rows, columns)


def _table(matrix: _Matrix) -> EmbeddingTable:
    if matrix.type not in (_EIGHT_BIT, _FOUR_BIT):
        return EmbeddingTable(_floats(matrix))
    per_byte = 2 if matrix.type == _FOUR_BIT else 1
    if matrix.columns % per_byte:
        raise damaged(f"{matrix.name} has four bits a value, but an odd width")
    values = matrix.array(_BYTES, "u1", matrix.columns // per_byte)
    scales = matrix.array(_SCALES, "<u2", 1)
    finite(from_bfloat16(scales), matrix.name)
    return EmbeddingTable(values, scales, per_byte)


def _floats(matrix: _Matrix) -> Floats:
    if matrix.type == _FLOAT:
        return finite(matrix.array(_FLOATS, "<f4", matrix.columns), matrix.name)
    if matrix.type == _BFLOAT16:
        return finite(from_bfloat16(matrix.array(_BYTES, "<u2", matrix.columns)), matrix.name)
    raise damaged(f"{matrix.name} has quantisation type {matrix.type}, which it cannot have")
