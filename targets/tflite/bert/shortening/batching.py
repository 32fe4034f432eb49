"""Gives a BERT a batch axis, and leaves its length open.

With its heads apart, it is operators on matrices that have a row per token, and none of them spells
a size out. Each matrix becomes [texts, 1, rows, columns]. The spare axis is for `summed_products`,
since XNNPACK does not take EXPAND_DIMS.
"""

from math import prod

from targets.tflite.bert.shortening.first_token import ELEMENTWISE, reads_first_token
from targets.tflite.edit.builder import GraphBuilder
from targets.tflite.edit.graph import Graph, Operator, UnsupportedGraph, options

_COLUMNS = 3


def add_batch_axis(graph: Graph) -> None:
    """Edit a graph whose one input is the ids. It gains positions. Raises UnsupportedGraph."""
    _Batcher(graph).add_batch_axis()


class _Batcher:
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
        inputs = [tensor, self._positions]
        return GraphBuilder(graph).op(
            "GATHER", inputs, settings=options("Gather"), dtype=graph.dtype_name(tensor)
        )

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
