"""Small networks with random weights, and the forms of memory image that only Android writes."""

from collections.abc import Mapping, Sequence
from itertools import pairwise

import numpy as np

from targets.memory_image.container import sized, write_image
from targets.memory_image.model_file import NetworkFields, network_message, task_spec_message
from targets.memory_image.network import EmbeddingTable, Floats, Layer, Network
from targets.memory_image.wire import field


def make_network(
    shapes: Sequence[tuple[int, int]],
    counts: Sequence[int],
    widths: Sequence[int],
    dense: int = 0,
    quantise: bool = True,
) -> Network:
    """Tables of these `shapes`, each read `counts` times, and then layers of these `widths`."""
    random = np.random.default_rng(0)

    def normal(*shape: int) -> Floats:
        return random.standard_normal(shape, np.float32)

    tables = [EmbeddingTable(normal(*shape)) for shape in shapes]
    inputs = dense + sum(width * count for (_, width), count in zip(shapes, counts, strict=True))
    *hidden, softmax = (Layer(normal(a, b), normal(b)) for a, b in pairwise([inputs, *widths]))
    return Network([t.quantised() if quantise else t for t in tables], counts, hidden, softmax)


def network_image(network: Network, parameters: Mapping[str, str] | None = None) -> bytes:
    """One network, and its TaskSpec if it has parameters. This form has no place for labels."""
    blobs: list[bytes] = []
    message = network_message(network, blobs)
    if parameters:
        message += field(NetworkFields.TASK_SPEC, task_spec_message(parameters, inputs=()))
    return write_image(message, blobs)


def smartselection_images(selection: Network, sharing: Network) -> bytes:
    """Two networks, each with one table and an odd number of tokens. They may share the table."""
    is_shared = sharing.tables[0] is selection.tables[0]
    return sized(_token_image(selection, False)) + sized(_token_image(sharing, is_shared))


def _token_image(network: Network, borrows_table: bool) -> bytes:
    (tokens,) = network.features_per_table
    blobs: list[bytes] = []
    tables = () if borrows_table else network.tables
    message = network_message(Network(tables, [1], network.hidden, network.softmax), blobs)
    sharing = field(NetworkFields.USES_SHARED_TABLES, borrows_table)
    context = field(NetworkFields.CONTEXT_SIZE, tokens // 2)
    message += field(NetworkFields.MODEL_OPTIONS, sharing)
    return write_image(message + field(NetworkFields.TOKEN_OPTIONS, context), blobs)
