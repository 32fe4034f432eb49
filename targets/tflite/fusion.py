"""Puts batched matrix products back together.

Older converters unroll each into a SPLIT of both operands, a FULLY_CONNECTED per matrix and a PACK.
In Chrome's Topics model those pieces are a third of all operators.
"""

from ai_edge_litert import schema_py_generated as schema

from targets.tflite.graph import ABSENT, Graph, Operator


def fuse_matrix_products(graph: Graph) -> bool:
    """Edit the graph in place. Returns whether there was anything to fuse."""
    matcher = _Matcher(graph)
    operators, graph.subgraph.operators = graph.operators, []
    is_fused = False
    for operator in operators:
        if operands := matcher.operands_of(operator):
            options = schema.BatchMatMulOptionsT()
            graph.add_operator("BATCH_MATMUL", operands, operator.outputs, options)
            is_fused = True
        else:
            graph.subgraph.operators.append(operator)
    graph.prune()
    return is_fused


class _Matcher:
    def __init__(self, graph: Graph) -> None:
        self._graph = graph
        self._producers = {tensor: each for each in graph.operators for tensor in each.outputs}

    def operands_of(self, pack: Operator) -> tuple[int, int] | None:
        """The two stacks of matrices whose product `pack` gathers, if it does."""
        graph = self._graph
        if graph.kind(pack) != "PACK" or pack.builtinOptions.axis != 0:
            return None
        operands, *others = {self._stacks(each, index) for index, each in enumerate(pack.inputs)}
        if others or operands is None or len(shape := graph.shape(pack.outputs[0])) != 3:
            return None
        count, rows, columns = shape
        left, right = map(graph.shape, operands)
        are_floats = all(graph.dtype_name(tensor) == "float32" for tensor in operands)
        fits = left[:-1] == (count, rows) and right == (count, left[-1], columns)
        return operands if are_floats and fits else None

    def _stacks(self, product: int, index: int) -> tuple[int, int] | None:
        """The stacks whose matrices number `index` were multiplied into `product`."""
        multiply = self._made_by("FULLY_CONNECTED", product)
        if multiply is None or multiply.inputs[2:] not in ([], [ABSENT]):
            return None
        if multiply.builtinOptions and multiply.builtinOptions.fusedActivationFunction:
            return None
        transpose = self._made_by("TRANSPOSE", multiply.inputs[1])
        if transpose is None or not self._is_constant(transpose.inputs[1], [1, 0]):
            return None
        left, right = (self._stack(each.inputs[0], index) for each in (multiply, transpose))
        return None if left is None or right is None else (left, right)

    def _stack(self, matrix: int, index: int) -> int | None:
        while reshape := self._made_by("RESHAPE", matrix):
            matrix = reshape.inputs[0]
        split = self._made_by("SPLIT", matrix)
        if split is None or not self._is_constant(split.inputs[0], [0]):
            return None
        return int(split.inputs[1]) if split.outputs.index(matrix) == index else None

    def _made_by(self, kind: str, tensor: int) -> Operator | None:
        producer = self._producers.get(tensor)
        return producer if producer and self._graph.kind(producer) == kind else None

    def _is_constant(self, tensor: int, values: list[int]) -> bool:
        graph = self._graph
        return graph.is_constant(tensor) and graph.constant(tensor).ravel().tolist() == values
