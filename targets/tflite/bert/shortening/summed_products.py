"""Spells attention's products as MUL and SUM, so that they round as the unrolled ones did.

BATCH_MATMUL rounds once for each term, in a fused multiply-add, where the kernel that runs an
unrolled product rounds twice. On Topics that last bit moves one host name in forty, a few by over
0.05. This way costs a little more for short texts, and much more for long ones. SUM adds in order
along any axis but the last.
"""

from functools import cache

from targets.tflite.edit.builder import GraphBuilder
from targets.tflite.edit.graph import Graph, options


def sum_products(graph: Graph) -> None:
    """Edit in place a graph that has been through `heads` and `batching`."""
    operators, graph.subgraph.operators = graph.operators, []
    splits = {
        tensor: each for each in operators if graph.kind(each) == "SPLIT" for tensor in each.outputs
    }
    build = GraphBuilder(graph)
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
            terms = terms_of_scores(build, splits[left].inputs[1], whole, heads)[head]
        else:
            values = values_by_head(build, whole, heads)[head]
            terms = build.elementwise("MUL", build.transpose(left, 0, 3, 2, 1), values)
        inputs = [terms, build.ints([1])]
        graph.add_operator("SUM", inputs, operator.outputs, options("Reducer", keepDims=True))


def _terms_of_scores(build: GraphBuilder, queries: int, keys: int, heads: int) -> list[int]:
    pairs = build.elementwise("MUL", build.transpose(queries, 0, 2, 1, 3), keys)
    return build.split(build.transpose(pairs, 0, 3, 1, 2), heads, axis=1)


def _values_by_head(build: GraphBuilder, values: int, heads: int) -> list[int]:
    return build.split(build.transpose(values, 0, 2, 1, 3), heads, axis=3)
