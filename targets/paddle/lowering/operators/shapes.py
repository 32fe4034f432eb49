"""Operators that move values about without changing them, or that fill a shape with them."""

import math
from typing import Any

import numpy as np

from targets.paddle.lowering.rules import MOST_VALUES, Node, lowers
from targets.paddle.program import Unsupported
from targets.runtimes.onnx.builder import Value

_VALUE_LISTS = ("fp32_values", "int32_values", "int64_values", "bool_values")


@lowers("assign")
def assign(node: Node) -> Value:
    return node.input()


@lowers("io_copy", "io_copy_once", "layout", "layout_once")
def move_between_devices(node: Node) -> Value:
    node.choice("process_type", 0, 2)  # 1 also converts from and to 8-bit pixels.
    return node.input("Input")


@lowers("cast")
def cast(node: Node) -> Value:
    node.ignore("in_dtype")
    return node.graph.cast(node.input(), node.dtype("out_dtype"))


@lowers("shape")
def shape(node: Node) -> Value:
    return node.graph.cast(node.graph.sizes(node.input("Input")), "int32")


@lowers("shape64")
def shape64(node: Node) -> Value:
    return node.graph.sizes(node.input("Input"))


@lowers("reshape", "reshape2")
def reshape(node: Node) -> Value:
    sizes, rank = _given_shape(node, "ShapeTensor", "Shape")
    return node.emit("Reshape", node.input(), sizes, rank=rank)


def _given_shape(node: Node, list_slot: str, vector_slot: str) -> tuple[Value, int]:
    """A shape and its length: from a list of tensors, else one tensor, else the attribute."""
    listed, vector, fixed = node.inputs(list_slot), node.inputs(vector_slot), node.integers("shape")
    if listed:
        return node.graph.join(*listed), len(listed)
    if not vector:
        return node.graph.constant(fixed, "int64"), len(fixed)
    if not (rank := len(fixed) or node.declared_rank()):
        raise Unsupported(f"{node.type} to an unknown number of dimensions")
    return node.graph.join(*vector), rank


@lowers("transpose", "transpose2")
def transpose(node: Node) -> Value:
    x = node.input()
    return node.emit("Transpose", x, perm=[axis % x.rank for axis in node.integers("axis")])


@lowers("flatten", "flatten2")
def flatten(node: Node) -> Value:
    return node.emit("Flatten", node.input(), axis=node.get("axis", 1), rank=2)


@lowers("flatten_contiguous_range")
def flatten_range(node: Node) -> Value:
    x = node.input()
    return merge_axes(
        node, x, node.get("start_axis", 1) % x.rank, node.get("stop_axis", 1) % x.rank
    )


def merge_axes(node: Node, x: Value, first: int, last: int) -> Value:
    if not 0 <= first <= last < x.rank:
        raise Unsupported(f"{node.type} over axes {first} to {last} of {x.rank}")
    if first == last:
        return x
    if last == x.rank - 1:
        return node.graph.reshape(x, *[0] * first, -1)
    sizes = node.graph.join(*[0] * first, -1, node.graph.sizes(x, last + 1))
    return node.emit("Reshape", x, sizes, rank=x.rank - (last - first))


@lowers("squeeze", "squeeze2")
def squeeze(node: Node) -> Value:
    if not (axes := node.integers("axes")):
        node.refuse("axes")  # The result's rank would depend on the input's size.
    return node.graph.squeeze(node.input(), axes)


@lowers("unsqueeze", "unsqueeze2")
def unsqueeze(node: Node) -> Value:
    x = node.input()
    for axis in node.integers("axes"):  # In Paddle, each counts the ones before it.
        x = node.graph.unsqueeze(x, [axis])
    return x


@lowers("concat")
def concat(node: Node) -> Value:
    return node.emit("Concat", *node.inputs("X"), axis=node.get("axis", 0))


@lowers("stack")
def stack(node: Node) -> Value:
    axis = node.get("axis", 0)
    layers = [node.graph.unsqueeze(value, [axis]) for value in node.inputs("X")]
    return node.emit("Concat", *layers, axis=axis)


@lowers("split")
def split(node: Node) -> dict[str, list[Value]]:
    x, graph, sections = node.input(), node.graph, node.integers("sections")
    axis = node.get("axis", 0) % x.rank
    node.ignore("num")  # With no sections, there are as many equal parts as outputs.
    rest = node.emit("Sub", graph.sizes(x, axis, axis + 1), sum(n for n in sections if n > 0))
    sizes = graph.join(*(rest if n == -1 else n for n in sections)) if sections else None
    parts = [graph.new_value(x.dtype, x.rank) for _ in range(node.output_count())]
    graph.emit_into(parts, "Split", x, sizes, axis=axis)
    return {"Out": parts}


@lowers("slice")
def slice_(node: Node) -> Value:
    def bounds(name: str) -> Value:
        vector, listed = node.inputs(f"{name}Tensor"), node.inputs(f"{name}TensorList")
        fixed = node.integers(name.lower())
        return node.graph.join(*(vector or listed or fixed))

    node.ignore("infer_flags")
    axes = node.integers("axes")
    part = node.emit("Slice", node.input("Input"), bounds("Starts"), bounds("Ends"), axes)
    return scalar_as_declared(node, node.graph.squeeze(part, node.integers("decrease_axis")))


def scalar_as_declared(node: Node, value: Value) -> Value:
    """Paddle had no scalars before 2.5, and gave a vector of one instead."""
    return value if value.rank or node.declared_rank() == 0 else node.graph.reshape(value, 1)


@lowers("shuffle_channel")
def shuffle_channel(node: Node) -> Value:
    x, graph = node.input(), node.graph
    grouped_shape = graph.join(0, node.get("group", 1), -1, graph.sizes(x, 2))
    grouped = node.emit("Reshape", x, grouped_shape, rank=5)
    shuffled = node.emit("Transpose", grouped, perm=[0, 2, 1, 3, 4])
    return node.emit("Reshape", shuffled, graph.sizes(x), rank=4)


@lowers("fill_constant")
def fill_constant(node: Node) -> Value:
    return _fill(node, *_given_shape(node, "ShapeTensorList", "ShapeTensor"), node.dtype("dtype"))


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
