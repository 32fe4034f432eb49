"""Reads a model file into networks whose weights are read-only views of it, and writes one."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from targets.held_file import HeldFile
from targets.memory_image.container import SIGNATURE, read_image, read_pair, write_image
from targets.memory_image.network import EmbeddingTable, Floats, Layer, Network
from targets.memory_image.wire import Message, damaged, field, group

ONLY_NETWORK = "network"

_TASK_SPEC_ENTRY = "TASK-SPEC-#@"
_ENTRY_PREFIX = "in-mem-model::"
NETWORK_INPUT = "language-identifier-network"
_LABELS_INPUT = "language-name-id-map"
_BFLOAT16_EXPONENT = 0x7F80
_STRINGS = 1
"""The one field of a list of strings."""


# The field numbers of libtextclassifier's messages, and of the messages inside them.
class _DataStore:
    ENTRIES = 1
    ENTRY_NAME, ENTRY_VALUE = 1, 2
    BLOB_INDEX = 2


class NetworkFields:
    TABLES, HIDDEN, HIDDEN_BIASES, SOFTMAX, SOFTMAX_BIAS = 1, 2, 3, 4, 5
    FEATURES_PER_TABLE = 7
    TASK_SPEC = 129692954
    MODEL_OPTIONS, USES_SHARED_TABLES = 150063045, 1
    TOKEN_OPTIONS, CONTEXT_SIZE, FEATURE_VERSION = 146230910, 2, 25


class _Matrix:
    ROWS, COLUMNS, FLOATS, IS_QUANTISED, BYTES, SCALES = 1, 2, 3, 4, 7, 8


class _TaskSpec:
    PARAMETERS, PARAMETER_NAME, PARAMETER_VALUE = 3, 4, 5
    INPUTS, INPUT_NAME, PARTS, PART_ENTRY = 6, 1, 6, 7


@dataclass(frozen=True)
class ImageModel:
    networks: Mapping[str, Network]
    """By signature. The first is the default."""
    parameters: Mapping[str, str]
    """The TaskSpec's."""
    labels: Sequence[str] | None = None
    file: HeldFile | None = None
    """What its arrays are mapped from."""
    is_flatbuffer: bool = False
    """Android 10's form, whose reader has other defaults and more parameters."""

    @property
    def network(self) -> Network:
        return next(iter(self.networks.values()))


def read_model(content: memoryview | bytes) -> ImageModel:
    """Raises InvalidModel unless every offset, size and shape agrees with the others."""
    data = memoryview(content)
    if data[: len(SIGNATURE)] != SIGNATURE:
        first, second = read_pair(data)
        selection = _read_network(*first)
        sharing = _read_network(*second, lender=selection)
        return ImageModel({"selection": selection, "sharing": sharing}, {})
    payload, blobs = read_image(data)
    if not payload.has(NetworkFields.SOFTMAX):
        return _read_data_store(payload, blobs)
    parameters = _read_parameters(payload.message(NetworkFields.TASK_SPEC))
    return ImageModel({ONLY_NETWORK: _read_network(payload, blobs)}, parameters)


def map_model(path: Path, read: Callable[[memoryview], ImageModel] = read_model) -> ImageModel:
    file = HeldFile(path)
    return replace(read(memoryview(file.map())), file=file)


def _read_data_store(payload: Message, blobs: Sequence[memoryview]) -> ImageModel:
    indices = {}
    for entry in payload.messages(_DataStore.ENTRIES):
        value = entry.message(_DataStore.ENTRY_VALUE)
        indices[entry.text(_DataStore.ENTRY_NAME)] = value.integer(_DataStore.BLOB_INDEX, -1)

    def read_entry(name: str) -> Message:
        if name not in indices:
            raise damaged(f"it is neither a network nor a data store with the entry {name[:80]!r}")
        if not 0 <= indices[name] < len(blobs):
            raise damaged(f"an entry points at blob {indices[name]} of {len(blobs)}")
        return Message(blobs[indices[name]])

    spec = read_entry(_TASK_SPEC_ENTRY)
    inputs = {item.text(_TaskSpec.INPUT_NAME): item for item in spec.messages(_TaskSpec.INPUTS)}

    def read_input(name: str) -> Message:
        parts = inputs.get(name, Message()).messages(_TaskSpec.PARTS)
        if len(parts) != 1:
            raise damaged(f"the TaskSpec has {len(parts)} parts for {name} instead of 1")
        return read_entry(parts[0].text(_TaskSpec.PART_ENTRY))

    network = _read_network(read_input(NETWORK_INPUT), blobs=None)
    labels = None
    if _LABELS_INPUT in inputs:
        names = read_input(_LABELS_INPUT).message(_STRINGS).views(_STRINGS)
        labels = [str(name, errors="replace") for name in names]
        if len(labels) != network.classes:
            raise damaged(f"it lists {len(labels)} labels for {network.classes} outputs")
    return ImageModel({ONLY_NETWORK: network}, _read_parameters(spec), labels)


def _read_parameters(spec: Message) -> dict[str, str]:
    # Of two parameters with one name, the original finds the first.
    return {
        parameter.text(_TaskSpec.PARAMETER_NAME): parameter.text(_TaskSpec.PARAMETER_VALUE)
        for parameter in reversed(spec.messages(_TaskSpec.PARAMETERS))
    }


def _read_network(
    message: Message, blobs: Sequence[memoryview] | None, lender: Network | None = None
) -> Network:
    """Without blobs, the weights are in the message. `lender` has the tables that it may share."""
    arrays = _Arrays(None if blobs is None else iter(blobs))
    tables: Sequence[EmbeddingTable] = [
        arrays.table(matrix, f"table {index}")
        for index, matrix in enumerate(message.messages(NetworkFields.TABLES))
    ]
    weights = arrays.matrices(message.messages(NetworkFields.HIDDEN), "hidden layer")
    biases = arrays.matrices(message.messages(NetworkFields.HIDDEN_BIASES), "hidden bias")
    if not weights or len(weights) != len(biases):
        raise damaged(f"it has {len(weights)} hidden layers and {len(biases)} biases for them")
    weights.append(arrays.floats(message.message(NetworkFields.SOFTMAX), "the softmax layer"))
    biases.append(arrays.floats(message.message(NetworkFields.SOFTMAX_BIAS), "the softmax bias"))
    arrays.expect_end()

    options = message.message(NetworkFields.MODEL_OPTIONS)
    if lender and options.integer(NetworkFields.USES_SHARED_TABLES):
        tables = lender.tables
    *hidden, softmax = chain_layers(weights, biases)
    network = Network(tables, _features_per_table(message, len(tables)), hidden, softmax)
    if network.dense_size < 0:
        inputs = len(weights[0])
        raise damaged(f"its tables give {inputs - network.dense_size} values for {inputs} inputs")
    return network


def _features_per_table(message: Message, tables: int) -> list[int]:
    if not tables:
        raise damaged("a network has no embedding table")
    counts = message.integers(NetworkFields.FEATURES_PER_TABLE)
    if message.has(NetworkFields.TOKEN_OPTIONS):
        # Smartselection declares one feature, and then uses its table once for each token.
        options = message.message(NetworkFields.TOKEN_OPTIONS)
        if version := options.integer(NetworkFields.FEATURE_VERSION):
            raise damaged(f"it has smartselection feature version {version}, and only 0 is known")
        counts = [2 * options.integer(NetworkFields.CONTEXT_SIZE) + 1]
    if len(counts) != tables or min(counts) < 1:
        raise damaged(f"embedding_num_features is {counts[:20]} for {tables} tables")
    return counts


def chain_layers(weights: Sequence[Floats], biases: Sequence[Floats]) -> Iterator[Layer]:
    width = len(weights[0])
    for index, (matrix, bias) in enumerate(zip(weights, biases, strict=True)):
        if len(matrix) != width:
            raise damaged(f"layer {index} takes {len(matrix)} values but is given {width}")
        width = matrix.shape[1]
        if bias.shape != (width, 1):
            raise damaged(f"layer {index} has {width} outputs but a bias of {list(bias.shape)}")
        yield Layer(matrix, bias[:, 0])


def finite(values: Floats, name: str) -> Floats:
    if not np.isfinite([values.min(), values.max()]).all():
        raise damaged(f"{name} has weights that are not finite")
    return values


class _Arrays:
    """Finds each matrix's bytes: in the next blob or, without blobs, in the matrix's own fields."""

    def __init__(self, blobs: Iterator[memoryview] | None) -> None:
        self._blobs = blobs

    def table(self, matrix: Message, name: str) -> EmbeddingTable:
        if not matrix.integer(_Matrix.IS_QUANTISED):
            return EmbeddingTable(self.floats(matrix, name))
        values = self._view(matrix, _Matrix.BYTES, "u1", name)
        scales = self._view(matrix, _Matrix.SCALES, "<u2", f"the scale list of {name}")
        if (scales & _BFLOAT16_EXPONENT).max() == _BFLOAT16_EXPONENT:
            raise damaged(f"{name} has scales that are not finite")
        return EmbeddingTable(values, scales)

    def matrices(self, matrices: Sequence[Message], kind: str) -> list[Floats]:
        return [self.floats(matrix, f"{kind} {index}") for index, matrix in enumerate(matrices)]

    def floats(self, matrix: Message, name: str) -> Floats:
        if matrix.integer(_Matrix.IS_QUANTISED):
            raise damaged(f"{name} is quantised, which only tables can be")
        return finite(self._view(matrix, _Matrix.FLOATS, "<f4", name), name)

    def expect_end(self) -> None:
        if spare := len(list(self._blobs or ())):
            raise damaged(f"{spare} blobs belong to no matrix")

    def _view(self, matrix: Message, number: int, dtype: str, name: str) -> NDArray[Any]:
        rows = matrix.integer(_Matrix.ROWS)
        columns = 1 if number == _Matrix.SCALES else matrix.integer(_Matrix.COLUMNS)
        data = matrix.view(number) if self._blobs is None else next(self._blobs, None)
        if data is None:
            raise damaged(f"no blob is left for {name}")
        if min(rows, columns) < 1 or len(data) != rows * columns * np.dtype(dtype).itemsize:
            shape = f"{rows} x {columns} {np.dtype(dtype).name}"
            raise damaged(f"{name} is {shape}, which does not fit its {len(data):,} bytes")
        return np.frombuffer(data, dtype).reshape(rows, columns)


def data_store_image(
    network: Network, parameters: Mapping[str, str], labels: Sequence[str]
) -> bytes:
    """A text classifier with its labels, laid out like Android's language model."""
    names = b"".join(field(_STRINGS, label) for label in labels)
    inputs = {
        NETWORK_INPUT: network_message(network, blobs=None),
        _LABELS_INPUT: field(_STRINGS, names),
    }
    entries = {_ENTRY_PREFIX + name: content for name, content in inputs.items()}
    entries[_TASK_SPEC_ENTRY] = task_spec_message(parameters, list(inputs))
    index = b""
    for position, name in enumerate(entries):
        value = field(_DataStore.ENTRY_VALUE, field(_DataStore.BLOB_INDEX, position))
        index += field(_DataStore.ENTRIES, field(_DataStore.ENTRY_NAME, name) + value)
    return write_image(index, list(entries.values()))


def network_message(network: Network, blobs: list[bytes] | None) -> bytes:
    """The weights are appended to `blobs` or, without that list, kept in the message."""

    def matrix(number: int, values: NDArray[Any], scales: NDArray[Any] | None = None) -> bytes:
        rows, columns = values.shape
        message = field(_Matrix.ROWS, rows) + field(_Matrix.COLUMNS, columns)
        if scales is None:
            arrays = {_Matrix.FLOATS: values.astype("<f4").tobytes()}
        else:
            message += field(_Matrix.IS_QUANTISED, True)
            arrays = {
                _Matrix.BYTES: values.tobytes(),
                _Matrix.SCALES: scales.astype("<u2").tobytes(),
            }
        if blobs is None:
            message += b"".join(field(*array) for array in arrays.items())
        else:
            blobs.extend(arrays.values())
        return field(number, message)

    parts = [
        *(matrix(NetworkFields.TABLES, table.values, table.scales) for table in network.tables),
        *(matrix(NetworkFields.HIDDEN, layer.weights) for layer in network.hidden),
        *(matrix(NetworkFields.HIDDEN_BIASES, layer.bias[:, None]) for layer in network.hidden),
        matrix(NetworkFields.SOFTMAX, network.softmax.weights),
        matrix(NetworkFields.SOFTMAX_BIAS, network.softmax.bias[:, None]),
        *(field(NetworkFields.FEATURES_PER_TABLE, count) for count in network.features_per_table),
    ]
    return b"".join(parts)


def task_spec_message(parameters: Mapping[str, str], inputs: Sequence[str]) -> bytes:
    message = b""
    for name, value in parameters.items():
        pair = field(_TaskSpec.PARAMETER_NAME, name) + field(_TaskSpec.PARAMETER_VALUE, value)
        message += group(_TaskSpec.PARAMETERS, pair)
    for name in inputs:
        part = group(_TaskSpec.PARTS, field(_TaskSpec.PART_ENTRY, _ENTRY_PREFIX + name))
        message += field(_TaskSpec.INPUTS, field(_TaskSpec.INPUT_NAME, name) + part)
    return message
