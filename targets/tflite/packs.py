"""Respells PACK, which XNNPACK does not take, and which so cuts a graph into many pieces."""

from ai_edge_litert import schema_py_generated as schema

from targets.tflite.graph import Graph, Operator


def concatenate_packs(graph: Graph) -> None:
    """Edit the graph in place. Values are only moved, so every answer stays the same."""
    operators, graph.subgraph.operators = graph.operators, []
    for operator in operators:
        if not _stacks_floats(graph, operator):
            graph.subgraph.operators.append(operator)
            continue
        shape = graph.shape(operator.outputs[0])
        joined = graph.add_tensor((shape[0] * shape[1], *shape[2:]), "float32")
        options = schema.ConcatenationOptionsT()
        graph.add_operator("CONCATENATION", operator.inputs, [joined], options)
        graph.add_operator(
            "RESHAPE", [joined, graph.add_constant(shape, "int32")], operator.outputs
        )


def _stacks_floats(graph: Graph, operator: Operator) -> bool:
    return (
        graph.kind(operator) == "PACK"
        and operator.builtinOptions.axis == 0
        and graph.dtype_name(operator.outputs[0]) == "float32"
        and len(graph.shape(operator.outputs[0])) > 1
    )
