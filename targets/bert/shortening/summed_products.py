"""Spells attention's products as MUL and SUM, so that they round as the unrolled ones did.

BATCH_MATMUL rounds once for each term, in a fused multiply-add, where the kernel that runs an
unrolled product rounds twice. On Topics that last bit moves one host name in forty, a few by over
0.05. This way costs a little more for short texts, and much more for long ones. SUM adds in order
along any axis but the last.
"""

from collections.abc import Sequence
from functools import cache

import numpy as np

from targets.tflite.graph import Graph, options


def sum_products(graph: Graph) -> None:
    """Edit in place a graph that has been through `heads` and `batching`."""
    operators, graph.subgraph.operators = graph.operators, []
    splits = {
        tensor: each for each in operators if graph.kind(each) == "SPLIT" for tensor in each.outputs
    }
    terms = _Terms(graph)
    # Heads share this work, since XNNPACK is slow on short rows and on many small operators.
    of_scores, values_by_head = cache(terms.of_scores), cache(terms.values_by_head)

    for operator in operators:
        if graph.kind(operator) != "BATCH_MATMUL" or operator.inputs[1] not in splits:
            graph.subgraph.operators.append(operator)
            continue
        left, right = operator.inputs
        whole, parts = splits[right].inputs[1], splits[right].outputs
        if operator.builtinOptions.adjY:
            addends = of_scores(splits[left].inputs[1], whole, len(parts))[parts.index(right)]
        else:
            addends = terms.of_context(left, values_by_head(whole, len(parts))[parts.index(right)])
        inputs = [addends, graph.add_constant([1], "int32")]
        graph.add_operator("SUM", inputs, operator.outputs, options("Reducer", keepDims=True))


class _Terms:
    """Each product's terms, as [texts, terms, rows, columns]."""

    def __init__(self, graph: Graph) -> None:
        self._graph = graph

    def of_scores(self, queries: int, keys: int, heads: int) -> list[int]:
        pairs = self._multiply(self._transpose(queries, 0, 2, 1, 3), keys)
        return self._split(self._transpose(pairs, 0, 3, 1, 2), heads, axis=1)

    def values_by_head(self, values: int, heads: int) -> list[int]:
        return self._split(self._transpose(values, 0, 2, 1, 3), heads, axis=3)

    def of_context(self, weights: int, values: int) -> int:
        return self._multiply(self._transpose(weights, 0, 3, 2, 1), values)

    def _multiply(self, *factors: int) -> int:
        result = self._tensor(np.broadcast_shapes(*map(self._graph.shape, factors)))
        self._graph.add_operator("MUL", factors, [result])
        return result

    def _transpose(self, tensor: int, *order: int) -> int:
        graph = self._graph
        result = self._tensor([graph.shape(tensor)[axis] for axis in order])
        graph.add_operator("TRANSPOSE", [tensor, graph.add_constant(order, "int32")], [result])
        return result

    def _split(self, tensor: int, count: int, axis: int) -> list[int]:
        graph, shape = self._graph, list(self._graph.shape(tensor))
        shape[axis] //= count
        parts = [self._tensor(shape) for _ in range(count)]
        inputs = [graph.add_constant(axis, "int32"), tensor]
        graph.add_operator("SPLIT", inputs, parts, options("Split", numSplits=count))
        return parts

    def _tensor(self, shape: Sequence[int]) -> int:
        tensor = self._graph.add_tensor(shape, "float32")
        self._graph.open_shape(tensor, shape)
        return tensor
