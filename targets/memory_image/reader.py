"""Reads a model file into networks whose weights are read-only views of it."""

import mmap
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from targets.memory_image import schema
from targets.memory_image.container import Image, read_image, read_pair
from targets.memory_image.network import Floats, Layer, Network, Table
from targets.memory_image.schema import DataStore, Matrix, Strings, TaskSpec, TokenOptions
from targets.memory_image.wire import Message, damaged

ONLY_NETWORK = "network"

_BFLOAT16_EXPONENT = 0x7F80


@dataclass(frozen=True)
class Model:
    networks: Mapping[str, Network]
    """By signature. The first is the default."""
    parameters: Mapping[str, str] = field(default_factory=dict)
    """The TaskSpec's."""
    labels: Sequence[str] | None = None

    @property
    def network(self) -> Network:
        return next(iter(self.networks.values()))


def map_model(path: Path) -> Model:
    """The file must not change for as long as the model lives."""
    with path.open("rb") as file:
        return read_model(memoryview(mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)))


def read_model(content: memoryview | bytes) -> Model:
    """Raises InvalidModel unless every offset, size and shape agrees with the others."""
    data = memoryview(content)
    if data[: len(schema.SIGNATURE)] != schema.SIGNATURE:
        first, second = read_pair(data)
        selection = _read_network(first.payload, first.blobs)
        sharing = _read_network(second.payload, second.blobs, lender=selection)
        return Model({schema.SELECTION: selection, schema.SHARING: sharing})
    image = read_image(data)
    if not image.payload.has(schema.Network.SOFTMAX):
        return _read_data_store(image)
    parameters = _read_parameters(image.payload.message(schema.Network.TASK_SPEC))
    return Model({ONLY_NETWORK: _read_network(image.payload, image.blobs)}, parameters)


def _read_data_store(image: Image) -> Model:
    indices = {
        entry.text(DataStore.ENTRY_NAME): entry.message(DataStore.ENTRY_VALUE).integer(
            DataStore.BLOB_INDEX, -1
        )
        for entry in image.payload.messages(DataStore.ENTRIES)
    }

    def read_entry(name: str) -> Message:
        if name not in indices:
            raise damaged(f"it is neither a network nor a data store with the entry {name[:80]!r}")
        if not 0 <= indices[name] < len(image.blobs):
            raise damaged(f"an entry points at blob {indices[name]} of {len(image.blobs)}")
        return Message(image.blobs[indices[name]])

    spec = read_entry(schema.TASK_SPEC_ENTRY)
    inputs = {item.text(TaskSpec.INPUT_NAME): item for item in spec.messages(TaskSpec.INPUTS)}

    def read_input(name: str) -> Message:
        parts = inputs.get(name, Message()).messages(TaskSpec.PARTS)
        if len(parts) != 1:
            raise damaged(f"the TaskSpec has {len(parts)} parts for {name} instead of 1")
        return read_entry(parts[0].text(TaskSpec.PART_ENTRY))

    network = _read_network(read_input(schema.NETWORK_INPUT), blobs=None)
    labels = None
    if schema.LABELS_INPUT in inputs:
        names = read_input(schema.LABELS_INPUT).message(Strings.ELEMENTS).views(Strings.ELEMENTS)
        labels = [str(name, errors="replace") for name in names]
        if len(labels) != network.classes:
            raise damaged(f"it lists {len(labels)} labels for {network.classes} outputs")
    return Model({ONLY_NETWORK: network}, _read_parameters(spec), labels)


def _read_parameters(spec: Message) -> dict[str, str]:
    # Of two parameters with one name, the original finds the first.
    return {
        parameter.text(TaskSpec.PARAMETER_NAME): parameter.text(TaskSpec.PARAMETER_VALUE)
        for parameter in reversed(spec.messages(TaskSpec.PARAMETERS))
    }


def _read_network(
    message: Message, blobs: Sequence[memoryview] | None, lender: Network | None = None
) -> Network:
    """Without blobs, the weights are in the message. `lender` has the tables that it may share."""
    fields = schema.Network
    arrays = _Arrays(None if blobs is None else iter(blobs))
    tables: Sequence[Table] = [
        arrays.table(matrix, f"table {index}")
        for index, matrix in enumerate(message.messages(fields.TABLES))
    ]
    weights = arrays.matrices(message.messages(fields.HIDDEN), "hidden layer")
    biases = arrays.matrices(message.messages(fields.HIDDEN_BIASES), "hidden bias")
    if not weights or len(weights) != len(biases):
        raise damaged(f"it has {len(weights)} hidden layers and {len(biases)} biases for them")
    weights.append(arrays.floats(message.message(fields.SOFTMAX), "the softmax layer"))
    biases.append(arrays.floats(message.message(fields.SOFTMAX_BIAS), "the softmax bias"))
    arrays.expect_end()

    options = message.message(fields.MODEL_OPTIONS)
    if lender and options.integer(schema.ModelOptions.USES_SHARED_TABLES):
        tables = lender.tables
    *hidden, softmax = _chain_layers(weights, biases)
    network = Network(tables, _features_per_table(message, len(tables)), hidden, softmax)
    if network.dense_size < 0:
        inputs = len(weights[0])
        raise damaged(f"its tables give {inputs - network.dense_size} values for {inputs} inputs")
    return network


def _features_per_table(message: Message, tables: int) -> list[int]:
    if not tables:
        raise damaged("a network has no embedding table")
    counts = message.integers(schema.Network.FEATURES_PER_TABLE)
    if message.has(schema.Network.TOKEN_OPTIONS):
        # Smartselection declares one feature, and then uses its table once for each token.
        options = message.message(schema.Network.TOKEN_OPTIONS)
        if version := options.integer(TokenOptions.FEATURE_VERSION):
            raise damaged(f"it has smartselection feature version {version}, and only 0 is known")
        counts = [2 * options.integer(TokenOptions.CONTEXT_SIZE) + 1]
    if len(counts) != tables or min(counts) < 1:
        raise damaged(f"embedding_num_features is {counts[:20]} for {tables} tables")
    return counts


def _chain_layers(weights: Sequence[Floats], biases: Sequence[Floats]) -> Iterator[Layer]:
    width = len(weights[0])
    for index, (matrix, bias) in enumerate(zip(weights, biases, strict=True)):
        if len(matrix) != width:
            raise damaged(f"layer {index} takes {len(matrix)} values but is given {width}")
        width = matrix.shape[1]
        if bias.shape != (width, 1):
            raise damaged(f"layer {index} has {width} outputs but a bias of {list(bias.shape)}")
        yield Layer(matrix, bias[:, 0])


class _Arrays:
    """Finds each matrix's bytes: in the next blob or, without blobs, in the matrix's own fields."""

    def __init__(self, blobs: Iterator[memoryview] | None) -> None:
        self._blobs = blobs

    def table(self, matrix: Message, name: str) -> Table:
        if not matrix.integer(Matrix.IS_QUANTISED):
            return Table(self.floats(matrix, name))
        values = self._view(matrix, Matrix.BYTES, "u1", name)
        scales = self._view(matrix, Matrix.SCALES, "<u2", f"the scale list of {name}")
        if (scales & _BFLOAT16_EXPONENT).max() == _BFLOAT16_EXPONENT:
            raise damaged(f"{name} has scales that are not finite")
        return Table(values, scales)

    def matrices(self, matrices: Sequence[Message], kind: str) -> list[Floats]:
        return [self.floats(matrix, f"{kind} {index}") for index, matrix in enumerate(matrices)]

    def floats(self, matrix: Message, name: str) -> Floats:
        if matrix.integer(Matrix.IS_QUANTISED):
            raise damaged(f"{name} is quantised, which only tables can be")
        values = self._view(matrix, Matrix.FLOATS, "<f4", name)
        if not np.isfinite([values.min(), values.max()]).all():
            raise damaged(f"{name} has weights that are not finite")
        return values

    def expect_end(self) -> None:
        if spare := len(list(self._blobs or ())):
            raise damaged(f"{spare} blobs belong to no matrix")

    def _view(self, matrix: Message, number: int, dtype: str, name: str) -> NDArray[Any]:
        rows = matrix.integer(Matrix.ROWS)
        columns = 1 if number == Matrix.SCALES else matrix.integer(Matrix.COLUMNS)
        data = matrix.view(number) if self._blobs is None else next(self._blobs, None)
        if data is None:
            raise damaged(f"no blob is left for {name}")
        if min(rows, columns) < 1 or len(data) != rows * columns * np.dtype(dtype).itemsize:
            shape = f"{rows} x {columns} {np.dtype(dtype).name}"
            raise damaged(f"{name} is {shape}, which does not fit its {len(data):,} bytes")
        return np.frombuffer(data, dtype).reshape(rows, columns)
