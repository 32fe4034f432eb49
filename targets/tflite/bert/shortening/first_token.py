"""Computes the last layer for [CLS] alone, since the pooler reads nothing else."""

from targets.tflite.edit.builder import GraphBuilder
from targets.tflite.edit.graph import ABSENT, Graph, Operator

ELEMENTWISE = {
    "ADD",
    "DIV",
    "GELU",
    "LOGISTIC",
    "MUL",
    "RELU",
    "RSQRT",
    "SQUARED_DIFFERENCE",
    "SUB",
    "TANH",
}
_ROW_BY_ROW = {"BATCH_MATMUL", "FULLY_CONNECTED", "RESHAPE", "SOFTMAX", "SPLIT"}


def narrow_to_first_token(graph: Graph) -> bool:
    """Edit the graph in place. Returns whether any work was saved."""
    pooler = next((each for each in graph.operators if reads_first_token(graph, each)), None)
    if pooler is None or not (narrowed := _feeding_only(graph, pooler)):
        return False
    tokens = graph.shape(pooler.inputs[0])[1]
    slots = {id(each): _token_slots(graph, each, tokens) for each in narrowed} | {id(pooler): [0]}
    first_rows = {tensor: tensor for each in narrowed for tensor in each.outputs}

    operators, graph.subgraph.operators = graph.operators, []
    for operator in operators:
        for slot in slots.get(id(operator), ()):
            whole = operator.inputs[slot]
            if whole not in first_rows:
                size = _one_row(graph, whole)
                first_rows[whole] = GraphBuilder(graph).slice(whole, [0] * len(size), size)
            operator.inputs[slot] = first_rows[whole]
        graph.subgraph.operators.append(operator)
    for operator in narrowed:
        for tensor in operator.outputs:
            graph.set_shape(tensor, _one_row(graph, tensor))
        if graph.kind(operator) == "RESHAPE":
            operator.inputs[1:] = [graph.add_constant(graph.shape(operator.outputs[0]), "int32")]
    return True


def reads_first_token(graph: Graph, operator: Operator) -> bool:
    kind, options = graph.kind(operator), operator.builtinOptions
    if kind not in ("SLICE", "STRIDED_SLICE") or len(graph.shape(operator.inputs[0])) != 3:
        return False
    if not all(map(graph.is_constant, operator.inputs[1:])):
        return False
    if (
        kind == "STRIDED_SLICE"
        and options
        and (options.ellipsisMask or options.newAxisMask or options.endMask & 2)
    ):
        return False
    start, *end_and_stride = (graph.constant(each).tolist()[1:2] for each in operator.inputs[1:])
    return start == [0] and all(value == [1] for value in end_and_stride)


def _feeding_only(graph: Graph, pooler: Operator) -> list[Operator]:
    """The operators that treat each token alone, and whose results only the pooler needs."""
    tokens = graph.shape(pooler.inputs[0])[1]
    first_row_needed, all_rows_needed = {pooler.inputs[0]}, set(graph.subgraph.outputs)
    found = []
    for operator in reversed(graph.operators):
        if operator is pooler:
            continue
        is_narrow = (
            bool(operator.outputs) and set(operator.outputs) <= first_row_needed - all_rows_needed
        )
        slots = _token_slots(graph, operator, tokens) if is_narrow else []
        if slots:
            found.append(operator)
        for slot, tensor in enumerate(operator.inputs):
            (first_row_needed if slot in slots else all_rows_needed).add(tensor)
    return found


def _token_slots(graph: Graph, operator: Operator, tokens: int) -> list[int]:
    """The operands that have a row per token, if the result's rows come from theirs one to one."""

    def has_rows(tensor: int) -> bool:
        return tensor != ABSENT and graph.shape(tensor)[:-1] in ((tokens,), (1, tokens))

    kind, result = graph.kind(operator), operator.outputs[0]
    if not has_rows(result) or graph.dtype_name(result) != "float32":
        return []
    if kind in ELEMENTWISE:
        return [slot for slot, tensor in enumerate(operator.inputs) if has_rows(tensor)]
    if kind == "BATCH_MATMUL" and getattr(operator.builtinOptions, "adjX", False):
        return []
    if kind == "CONCATENATION":
        return list(range(len(operator.inputs))) if all(map(has_rows, operator.inputs)) else []
    is_row_mean = kind == "MEAN" and graph.shape(result)[-1] == 1
    slot = 1 if kind == "SPLIT" else 0
    return (
        [slot] if (kind in _ROW_BY_ROW or is_row_mean) and has_rows(operator.inputs[slot]) else []
    )


def _one_row(graph: Graph, tensor: int) -> list[int]:
    *rows, width = graph.shape(tensor)
    return [1] * len(rows) + [width]
