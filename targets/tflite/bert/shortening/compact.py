"""Makes the compact graph, which takes any number of texts of one length, and no padding."""

from collections.abc import Sequence
from functools import cache
from math import prod
from typing import Any

import numpy as np
from numpy.typing import NDArray

from targets.runtimes.litert import Kernels
from targets.runtimes.litert.session import LiteRtSession
from targets.tflite.bert.shortening.attention import find_attention, separate_heads
from targets.tflite.bert.shortening.first_token import (
    ELEMENTWISE,
    narrow_to_first_token,
    reads_first_token,
)
from targets.tflite.bert.shortening.folding import fold_constants
from targets.tflite.edit.builder import ANY, GraphBuilder
from targets.tflite.edit.graph import Graph, Operator, UnsupportedGraph, options

_COLUMNS = 3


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
    _Batcher(graph).add_batch_axis()
    # Only int8 layers magnify a last bit enough to matter.
    if was_unrolled and graph.has_quantised_layers():
        _sum_products(graph)
    graph.prune()
    # XNNPACK takes memory for the shapes in the file before it hears of any others.
    small = np.zeros((1, 1, 2), full[ids_slot].dtype)
    session = LiteRtSession(graph.serialise(), Kernels("none"))
    session.run([small, small])
    for tensor, shape in session.tensor_shapes().items():
        if tensor < len(graph.tensors) and ANY in graph.signature(tensor):
            graph.open_shape(tensor, shape)
    return graph


class _Batcher:
    """Gives a batch axis and an open length to a graph whose one input is the ids.

    With its heads apart, a BERT is operators on matrices that have a row per token, and none of
    them spells a size out. Each matrix becomes [texts, 1, rows, columns]. The spare axis is for
    `_sum_products`, since XNNPACK does not take EXPAND_DIMS.
    """

    def __init__(self, graph: Graph) -> None:
        self._graph = graph
        (self._ids,) = graph.subgraph.inputs
        self._tokens = graph.shape(self._ids)[1]
        self._positions = graph.add_tensor((1, self._tokens), graph.dtype_name(self._ids))
        self._aliases: dict[int, int] = {}
        self._expanded: set[int] = set()
        """Constants that are stored compressed."""

    def add_batch_axis(self) -> None:
        graph = self._graph
        operators, graph.subgraph.operators = graph.operators, []
        for operator in operators:
            if graph.kind(operator) == "DEQUANTIZE" and graph.is_constant(operator.inputs[0]):
                self._expanded.update(operator.outputs)
                graph.subgraph.operators.append(operator)
            elif self._changes_nothing(operator):
                self._aliases[operator.outputs[0]] = self._unaliased(operator.inputs[0])
            else:
                self._rewrite(operator)
        computed = {tensor for each in graph.operators for tensor in each.outputs}
        for tensor in computed - self._expanded:
            graph.open_shape(tensor, (1, 1, *self._matrix(tensor)))
        graph.subgraph.inputs.append(self._positions)
        graph.subgraph.outputs = list(map(self._unaliased, graph.subgraph.outputs))
        for tensor in graph.subgraph.inputs:
            graph.open_shape(tensor, (1, 1, self._tokens))

    def _changes_nothing(self, operator: Operator) -> bool:
        source, result = operator.inputs[0], operator.outputs[0]
        if self._graph.kind(operator) in ("EXPAND_DIMS", "RESHAPE", "SQUEEZE"):
            if self._unaliased(source) == self._ids:
                return True
        elif not reads_first_token(self._graph, operator):
            return False
        return self._matrix(source) == self._matrix(result)

    def _rewrite(self, operator: Operator) -> None:
        graph, kind = self._graph, self._graph.kind(operator)
        inputs, settings = list(map(self._unaliased, operator.inputs)), operator.builtinOptions
        last_axis = graph.add_constant(_COLUMNS, "int32")
        match kind:
            case "GATHER" if inputs[1] == self._ids and not settings.axis:
                pass
            case "EMBEDDING_LOOKUP" if inputs[0] == self._ids and self._is_float(inputs[1]):
                kind, inputs, settings = "GATHER", inputs[::-1], options("Gather")
            case "FULLY_CONNECTED" if self._is_fixed(inputs[1]):
                settings.keepNumDims = True
            case "MEAN" if self._works_across_columns(operator) and settings.keepDims:
                inputs[1] = last_axis
            case "SPLIT" if self._works_across_columns(operator, slot=1):
                inputs[0] = last_axis
            case "CONCATENATION" if self._works_across_columns(operator):
                settings.axis = _COLUMNS
            case "SLICE" | "STRIDED_SLICE" if self._takes_first_row(operator):
                bounds = [0, 0, 0, 0], [-1, 1, 1, self._matrix(inputs[0])[1]]
                kind, settings = "SLICE", None
                inputs[1:] = [graph.add_constant(each, "int32") for each in bounds]
            case "BATCH_MATMUL" | "DEQUANTIZE" | "SOFTMAX":
                pass
            case _ if kind in ELEMENTWISE:
                inputs = list(map(self._by_position, inputs))
            case _:
                raise UnsupportedGraph(f"its {kind} does not treat each token alone")
        graph.add_operator(kind, inputs, operator.outputs, settings)

    def _by_position(self, tensor: int) -> int:
        """A constant with a row per token becomes a table, in which positions are looked up."""
        graph = self._graph
        if not self._is_fixed(tensor) or self._matrix(tensor)[0] != self._tokens:
            return tensor
        if graph.is_constant(tensor):
            tensor = graph.add_constant(graph.constant(tensor).reshape(self._tokens, -1))
        elif len(graph.shape(tensor)) > 2:
            (expansion,) = (each for each in graph.operators if each.outputs == [tensor])
            for each in (*expansion.inputs, tensor):
                graph.set_shape(each, self._matrix(tensor))
        inputs, dtype = [tensor, self._positions], graph.dtype_name(tensor)
        return GraphBuilder(graph).op("GATHER", inputs, settings=options("Gather"), dtype=dtype)

    def _works_across_columns(self, operator: Operator, slot: int = 0) -> bool:
        return self._matrix(operator.inputs[slot])[0] == self._matrix(operator.outputs[0])[0]

    def _takes_first_row(self, operator: Operator) -> bool:
        width = self._matrix(operator.inputs[0])[1]
        starts_at_zero = not self._graph.constant(operator.inputs[1]).any()
        return starts_at_zero and self._matrix(operator.outputs[0]) == (1, width)

    def _is_fixed(self, tensor: int) -> bool:
        return tensor in self._expanded or self._graph.is_constant(tensor)

    def _is_float(self, tensor: int) -> bool:
        return self._graph.dtype_name(tensor) == "float32"

    def _matrix(self, tensor: int) -> tuple[int, int]:
        *outer, width = self._graph.shape(tensor) or (1,)
        return prod(outer), width

    def _unaliased(self, tensor: int) -> int:
        return self._aliases.get(tensor, tensor)


def _sum_products(graph: Graph) -> None:
    """Spell attention's products as MUL and SUM, so that they round as the unrolled ones did.

    BATCH_MATMUL rounds once for each term, in a fused multiply-add, where the kernel that runs an
    unrolled product rounds twice. On Topics that last bit moves one host name in forty, a few by
    over 0.05. This way costs a little more for short texts, and much more for long ones. SUM adds
    in order along any axis but the last.
    """
    operators, graph.subgraph.operators = graph.operators, []
    splits = {
        tensor: each for each in operators if graph.kind(each) == "SPLIT" for tensor in each.outputs
    }
    build = GraphBuilder(graph)

    # Heads share this work, since XNNPACK is slow on short rows and on many small operators.
    @cache
    def terms_of_scores(queries: int, keys: int, heads: int) -> list[int]:
        pairs = build.elementwise("MUL", build.transpose(queries, 0, 2, 1, 3), keys)
        return build.split(build.transpose(pairs, 0, 3, 1, 2), heads, axis=1)

    @cache
    def values_by_head(values: int, heads: int) -> list[int]:
        return build.split(build.transpose(values, 0, 2, 1, 3), heads, axis=3)

    for operator in operators:
        if graph.kind(operator) != "BATCH_MATMUL" or operator.inputs[1] not in splits:
            graph.subgraph.operators.append(operator)
            continue
        left, right = operator.inputs
        whole, parts = splits[right].inputs[1], splits[right].outputs
        head, heads = parts.index(right), len(parts)
        # Either way, the terms are [texts, terms, rows, columns].
        if operator.builtinOptions.adjY:
            terms = terms_of_scores(splits[left].inputs[1], whole, heads)[head]
        else:
            values = values_by_head(whole, heads)[head]
            terms = build.elementwise("MUL", build.transpose(left, 0, 3, 2, 1), values)
        inputs = [terms, build.ints([1])]
        graph.add_operator("SUM", inputs, operator.outputs, options("Reducer", keepDims=True))
