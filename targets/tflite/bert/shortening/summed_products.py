"""Spells attention's products as MUL and SUM, so that they round as the unrolled ones did.

BATCH_MATMUL rounds once for each term, in a fused multiply-add, where the kernel that runs an
unrolled product rounds twice. On Topics that last bit moves one host name in forty, a few by over
0.05. This way costs a little more for short texts, and much more for long ones. SUM adds in order
along any axis but the last.
"""

from functools import cache

import numpy as np

from targets.tflite.bert.shortening.operators import append, split, transpose
from targets.tflite.edit.graph import Graph, options


def sum_products(graph: Graph) -> None:
    """Edit in place a graph that has been through `heads` and `batching`."""
    operators, graph.subgraph.operators = graph.operators, []
    splits = {
        tensor: each for each in operators if graph.kind(each) == "SPLIT" for tensor in each.outputs
    }
    first_new = len(graph.tensors)
    # Heads share this work, since XNNPACK is slow on short rows and on many small operators.
    terms_of_scores, values_by_head = cache(_terms_of_scores), cache(_values_by_head)

    for operator in operators:
        if graph.kind(operator) != "BATCH_MATMUL" or operator.inputs[1] not in splits:
            graph.subgraph.operators.append(operator)
            continue
        left, right = operator.inputs
        whole, parts = splits[right].inputs[1], splits[right].outputs
        head, heads = parts.index(right), len(parts)
        # Either way, the terms are [texts, terms, rows, columns].
        if operator.builtinOptions.adjY:
            terms = terms_of_scores(graph, splits[left].inputs[1], whole, heads)[head]
        else:
            values = values_by_head(graph, whole, heads)[head]
            terms = _multiply(graph, transpose(graph, left, 0, 3, 2, 1), values)
        inputs = [terms, graph.add_constant([1], "int32")]
        graph.add_operator("SUM", inputs, operator.outputs, options("Reducer", keepDims=True))
    for tensor in range(first_new, len(graph.tensors)):
        if not graph.is_constant(tensor):
            graph.open_shape(tensor, graph.shape(tensor))


def _terms_of_scores(graph: Graph, queries: int, keys: int, heads: int) -> list[int]:
    pairs = _multiply(graph, transpose(graph, queries, 0, 2, 1, 3), keys)
    return split(graph, transpose(graph, pairs, 0, 3, 1, 2), heads, axis=1)


def _values_by_head(graph: Graph, values: int, heads: int) -> list[int]:
    return split(graph, transpose(graph, values, 0, 2, 1, 3), heads, axis=3)


def _multiply(graph: Graph, *factors: int) -> int:
    return append(graph, "MUL", factors, np.broadcast_shapes(*map(graph.shape, factors)))
