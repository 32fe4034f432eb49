"""Writes a trained network as a memory image."""

from collections.abc import Mapping, Sequence
from typing import Any

from numpy.typing import NDArray

from targets.memory_image import schema
from targets.memory_image.container import write_image
from targets.memory_image.network import Network
from targets.memory_image.schema import DataStore, Matrix, Strings, TaskSpec
from targets.memory_image.wire import field, group


def data_store_image(
    network: Network, parameters: Mapping[str, str], labels: Sequence[str]
) -> bytes:
    """A text classifier with its labels, laid out like Android's language model."""
    names = b"".join(field(Strings.ELEMENTS, label) for label in labels)
    inputs = {
        schema.NETWORK_INPUT: network_message(network, blobs=None),
        schema.LABELS_INPUT: field(Strings.ELEMENTS, names),
    }
    entries = {schema.ENTRY_PREFIX + name: content for name, content in inputs.items()}
    entries[schema.TASK_SPEC_ENTRY] = task_spec_message(parameters, list(inputs))
    index = b"".join(
        field(
            DataStore.ENTRIES,
            field(DataStore.ENTRY_NAME, name)
            + field(DataStore.ENTRY_VALUE, field(DataStore.BLOB_INDEX, position)),
        )
        for position, name in enumerate(entries)
    )
    return write_image(index, list(entries.values()))


def network_message(network: Network, blobs: list[bytes] | None) -> bytes:
    """The weights are appended to `blobs` or, without that list, kept in the message."""

    def matrix(number: int, values: NDArray[Any], scales: NDArray[Any] | None = None) -> bytes:
        rows, columns = values.shape
        message = field(Matrix.ROWS, rows) + field(Matrix.COLUMNS, columns)
        if scales is None:
            arrays = {Matrix.FLOATS: values.astype("<f4").tobytes()}
        else:
            message += field(Matrix.IS_QUANTISED, True)
            arrays = {Matrix.BYTES: values.tobytes(), Matrix.SCALES: scales.astype("<u2").tobytes()}
        if blobs is None:
            message += b"".join(field(*array) for array in arrays.items())
        else:
            blobs.extend(arrays.values())
        return field(number, message)

    fields = schema.Network
    parts = [
        *(matrix(fields.TABLES, table.values, table.scales) for table in network.tables),
        *(matrix(fields.HIDDEN, layer.weights) for layer in network.hidden),
        *(matrix(fields.HIDDEN_BIASES, layer.bias[:, None]) for layer in network.hidden),
        matrix(fields.SOFTMAX, network.softmax.weights),
        matrix(fields.SOFTMAX_BIAS, network.softmax.bias[:, None]),
        *(field(fields.FEATURES_PER_TABLE, count) for count in network.features_per_table),
    ]
    return b"".join(parts)


def task_spec_message(parameters: Mapping[str, str], inputs: Sequence[str]) -> bytes:
    message = b""
    for name, value in parameters.items():
        pair = field(TaskSpec.PARAMETER_NAME, name) + field(TaskSpec.PARAMETER_VALUE, value)
        message += group(TaskSpec.PARAMETERS, pair)
    for name in inputs:
        part = group(TaskSpec.PARTS, field(TaskSpec.PART_ENTRY, schema.ENTRY_PREFIX + name))
        message += field(TaskSpec.INPUTS, field(TaskSpec.INPUT_NAME, name) + part)
    return message
