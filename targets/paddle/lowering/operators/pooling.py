"""Pooling: global, by a fixed window, and to a fixed size."""

from typing import Any

import numpy as np

from targets.paddle.lowering.node import Node
from targets.paddle.lowering.operators.convolution import padding, pair
from targets.paddle.lowering.registry import lowers
from targets.runtimes.onnx.builder import INT64, Value

_LARGEST_ADAPTIVE_SIZE = 1 << 16


@lowers("pool2d", "max_pool2d_with_index")
def pool2d(node: Node) -> Value:
    x, is_max = node.input(), node.choice("pooling_type", "max", "avg") == "max"
    is_adaptive = node.get("adaptive", False)
    if not node.get("global_pooling", False) and not is_adaptive:
        return _by_window(node, x, is_max)

    size = [1, 1] if node.get("global_pooling", False) else pair(node, "ksize")
    node.ignore("ksize", "strides", "paddings", "padding_algorithm", "ceil_mode", "exclusive")
    if size == [1, 1]:
        return node.emit("GlobalMaxPool" if is_max else "GlobalAveragePool", x)
    if max(size) > _LARGEST_ADAPTIVE_SIZE:
        node.refuse("ksize")
        return x
    for count in reversed(size):
        x = node.emit("Transpose", _pool_last_axis(node, x, count, is_max), perm=[0, 1, 3, 2])
    return x


def _by_window(node: Node, x: Value, is_max: bool) -> Value:
    window, strides = pair(node, "ksize"), pair(node, "strides")
    pads = padding(node, window, strides)
    rounds_up, is_exclusive = node.get("ceil_mode", False), node.get("exclusive", True)
    starts, ends = np.reshape(pads.get("pads", [0] * 4), (2, 2))
    # Paddle would keep a last window that holds nothing but padding, where ONNX drops it.
    if rounds_up and any(ends + strides > window):
        node.refuse("ceil_mode")
    smallest = np.subtract(window, strides) - starts - ends + 1
    if "pads" in pads and max(smallest) > 1:
        # A pool with no output would kill the process (SIGFPE).
        spare = node.emit("Sub", node.graph.sizes(x, 2), smallest.tolist())
        x = node.graph.unless_negative(spare, x)
    settings: dict[str, Any] = {"kernel_shape": window, "strides": strides, "ceil_mode": rounds_up}
    if is_max:
        return node.emit("MaxPool", x, **settings | pads)
    return node.emit("AveragePool", x, count_include_pad=not is_exclusive, **settings | pads)


def _pool_last_axis(node: Node, x: Value, count: int, is_max: bool) -> Value:
    """Of n values, window i covers floor(i * n / count) up to ceil((i + 1) * n / count)."""
    graph, emit = node.graph, node.emit
    length = graph.squeeze(graph.sizes(x, -1), [0])
    index = graph.constant(np.arange(count).reshape(-1, 1), INT64)
    starts = emit("Div", emit("Mul", index, length), count)
    ends = emit("Div", emit("Add", emit("Mul", emit("Add", index, 1), length), count - 1), count)
    widths = emit("Sub", ends, starts)
    steps = emit("Range", 0, emit("ReduceMax", widths, keepdims=False, rank=0), 1, rank=1)
    # A narrower window repeats its last value, which a maximum ignores and a mean must mask.
    positions = emit("Min", emit("Add", starts, steps), emit("Sub", ends, 1))
    windows = emit("Gather", x, positions, axis=-1, rank=x.rank + 1)
    if is_max:
        return emit("ReduceMax", windows, axes=[-1], keepdims=False, rank=x.rank)
    is_inside = graph.cast(emit("Less", steps, widths, rank=2, dtype=np.bool_), x.dtype)
    shares = emit("Div", is_inside, graph.cast(widths, x.dtype))
    return emit("ReduceSum", emit("Mul", windows, shares), [-1], keepdims=False, rank=x.rank)
