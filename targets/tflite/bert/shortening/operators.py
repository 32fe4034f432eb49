"""Appends an operator on floats to a graph, and returns its result."""

from collections.abc import Sequence
from typing import Any

from targets.tflite.edit.graph import Graph, options


def append(
    graph: Graph, kind: str, inputs: Sequence[int], shape: Sequence[int], settings: Any = None
) -> int:
    result = graph.add_tensor(shape, "float32")
    graph.add_operator(kind, inputs, [result], settings)
    return result


def transpose(graph: Graph, tensor: int, *order: int) -> int:
    shape = [graph.shape(tensor)[axis] for axis in order]
    return append(graph, "TRANSPOSE", [tensor, graph.add_constant(order, "int32")], shape)


def split(graph: Graph, tensor: int, count: int, axis: int) -> list[int]:
    shape = list(graph.shape(tensor))
    shape[axis] //= count
    parts = [graph.add_tensor(shape, "float32") for _ in range(count)]
    inputs = [graph.add_constant(axis, "int32"), tensor]
    graph.add_operator("SPLIT", inputs, parts, options("Split", numSplits=count))
    return parts
