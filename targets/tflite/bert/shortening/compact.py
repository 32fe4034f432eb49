"""Makes the compact graph, which takes any number of texts of one length, and no padding."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from targets.runtimes.litert import Kernels
from targets.runtimes.litert.session import LiteRtSession
from targets.tflite.bert.shortening.attention import find_attention
from targets.tflite.bert.shortening.batching import add_batch_axis
from targets.tflite.bert.shortening.first_token import narrow_to_first_token
from targets.tflite.bert.shortening.heads import separate_heads
from targets.tflite.bert.shortening.summed_products import sum_products
from targets.tflite.edit.folding import fold_constants
from targets.tflite.edit.graph import Graph


def compact(delivered: Graph, full: Sequence[NDArray[Any]], ids_slot: int, output: int) -> Graph:
    """`full` are the inputs for a text that fills the graph. Raises UnsupportedGraph.

    The result takes ids [texts, 1, tokens] and positions [1, 1, tokens], and gives
    [texts, 1, 1, scores].
    """
    graph = delivered.copy()
    ids = graph.subgraph.inputs[ids_slot]
    for tensor, values in zip(graph.subgraph.inputs, full, strict=True):
        if tensor != ids:
            graph.set_constant(tensor, values)
    graph.subgraph.inputs, graph.subgraph.outputs = [ids], [output]
    graph.model.signatureDefs = None
    graph = fold_constants(graph, [full[ids_slot]])
    was_unrolled = any(each.is_unrolled for each in find_attention(graph))

    separate_heads(graph, exact_share=0)
    narrow_to_first_token(graph)
    add_batch_axis(graph)
    # Only int8 layers magnify a last bit enough to matter.
    if was_unrolled and graph.has_quantised_layers():
        sum_products(graph)
    graph.prune()
    _declare_small_shapes(graph, np.zeros((1, 1, 2), full[ids_slot].dtype))
    return graph


def _declare_small_shapes(graph: Graph, example: NDArray[Any]) -> None:
    """XNNPACK takes memory for the shapes in the file before it hears of any others."""
    session = LiteRtSession(graph.serialise(), Kernels("none"))
    session.run([example, example])
    for tensor, shape in session.tensor_shapes().items():
        if tensor < len(graph.tensors) and -1 in graph.signature(tensor):
            graph.open_shape(tensor, shape)
