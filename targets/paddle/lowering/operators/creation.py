"""Operators that make a tensor from their attributes."""

import math
from typing import Any

import numpy as np

from targets.paddle.lowering.limits import MOST_VALUES
from targets.paddle.lowering.node import Node
from targets.paddle.lowering.operators.shapes import given_shape
from targets.paddle.lowering.registry import lowers
from targets.runtimes.onnx.builder import Value

_VALUE_LISTS = ("fp32_values", "int32_values", "int64_values", "bool_values")


@lowers("fill_constant")
def fill_constant(node: Node) -> Value:
    return _fill(node, *given_shape(node, "ShapeTensorList", "ShapeTensor"), node.dtype("dtype"))


@lowers("fill_constant_batch_size_like")
def fill_like_batch(node: Node) -> Value:
    sizes: list[Value | int] = list(node.integers("shape"))
    axis = node.get("input_dim_idx", 0)
    sizes[node.get("output_dim_idx", 0)] = node.graph.sizes(node.input("Input"), axis, axis + 1)
    return _fill(node, node.graph.join(*sizes), len(sizes), node.dtype("dtype"))


@lowers("fill_any_like")
def fill_like(node: Node) -> Value:
    x = node.input()
    dtype = x.dtype if node.get("dtype", -1) == -1 else node.dtype("dtype")
    return _fill(node, node.graph.sizes(x), x.rank, dtype)


def _fill(node: Node, shape: Value, rank: int, dtype: np.dtype[Any]) -> Value:
    if math.prod(max(size, 1) for size in node.integers("shape")) > MOST_VALUES:
        node.refuse("shape")
    # The text is exact, where the attribute is only a float32.
    value, text = node.get("value", 0.0), node.get("str_value", "")
    if text:
        value = int(text) if text.removeprefix("-").isdecimal() else float(text)
    return node.emit("Expand", node.graph.constant(value, dtype), shape, rank=rank)


@lowers("assign_value")
def assign_value(node: Node) -> Value:
    values: list[float] = [value for name in _VALUE_LISTS for value in node.integers(name)]
    return node.graph.constant(np.reshape(values, node.integers("shape")), node.dtype("dtype"))
