"""Writes attention again head by head, with next to none of its reshaping and transposing."""

from math import ceil, prod

from targets.tflite.bert.shortening.attention import Attention, find_attention
from targets.tflite.edit.builder import GraphBuilder
from targets.tflite.edit.graph import Graph, Operator


def separate_heads(graph: Graph, *, exact_share: float) -> bool:
    """Edit a folded graph in place. Returns whether it has any attention.

    XNNPACK leaves unrolled products to a slower kernel, which rounds twice where its own rounds
    once. They stay there in the first `exact_share` of the layers.
    """
    found = {each.context: each for each in find_attention(graph)}
    exact = list(found)[: ceil(exact_share * len(found))]
    operators, graph.subgraph.operators = graph.operators, []
    for operator in operators:
        if len(operator.outputs) == 1 and (attention := found.get(operator.outputs[0])):
            _Writer(graph, attention, attention.is_unrolled and attention.context in exact).write()
        else:
            graph.subgraph.operators.append(operator)
    graph.prune()
    return bool(found)


class _Writer:
    def __init__(self, graph: Graph, attention: Attention, is_unrolled: bool) -> None:
        self._graph = graph
        self._build = GraphBuilder(graph)
        self._attention = attention
        self._is_unrolled = is_unrolled

    def write(self) -> None:
        graph, build, attention = self._graph, self._build, self._attention
        queries, keys, values = (
            self._as_matrix(each, attention.tokens)
            for each in (attention.queries, attention.keys, attention.values)
        )
        weighing = [step for step in attention.weighing if not self._adds_nothing(step)]
        shared = {}  # What the steps use besides the scores, such as the mask.
        for tensor in (tensor for step in weighing for tensor in step.inputs):
            shape = graph.shape(tensor)
            if prod(shape[:-2]) == 1:
                shared[tensor] = self._as_matrix(tensor, shape[-2]) if shape[:-2] else tensor
        mixed = []
        for query, key, value in zip(
            self._by_head(queries), self._by_head(keys), self._values_by_head(values), strict=True
        ):
            scores = self._multiply(query, key, is_transposed=True)
            for step in weighing:
                operands = [shared.get(each, scores) for each in step.inputs]
                scores = build.op(
                    graph.kind(step), operands, graph.shape(scores), step.builtinOptions
                )
            mixed.append(self._multiply(scores, value, is_transposed=self._is_unrolled))
        joined, sizes = build.concatenate(mixed, axis=1), build.ints(graph.shape(attention.context))
        graph.add_operator("RESHAPE", [joined, sizes], [attention.context])

    def _adds_nothing(self, step: Operator) -> bool:
        """As the mask does, where there is no padding."""
        graph = self._graph
        return graph.kind(step) == "ADD" and any(
            graph.is_constant(each) and not graph.constant(each).any() for each in step.inputs
        )

    def _values_by_head(self, values: int) -> list[int]:
        if not self._is_unrolled:
            return self._by_head(values)
        return self._by_head(self._build.transpose(values, 1, 0), axis=0)

    def _by_head(self, matrix: int, axis: int = 1) -> list[int]:
        return self._build.split(matrix, self._attention.heads, axis)

    def _multiply(self, left: int, right: int, *, is_transposed: bool) -> int:
        if self._is_unrolled:
            return self._build.fully_connected(left, right)
        return self._build.matmul(left, right, transpose_y=is_transposed)

    def _as_matrix(self, tensor: int, rows: int) -> int:
        shape = rows, prod(self._graph.shape(tensor)) // rows
        return tensor if self._graph.shape(tensor) == shape else self._build.reshape(tensor, *shape)
