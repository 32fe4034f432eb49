"""Convolutions, with whatever the optimiser fused into them, and pooling."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from targets.paddle.lowering.operators.elementwise import fused_activation
from targets.paddle.lowering.rules import LARGEST_ENLARGEMENT, WIDEST_PADDING, Node, lowers
from targets.paddle.program import CONVOLUTIONS, Unsupported
from targets.runtimes.onnx.builder import INT64, Operand, Value

_ADD, _ADD_THEN_RELU = "elementwise_add", "fusion_elementwise_add_activation"

_LARGEST_ADAPTIVE_SIZE = 1 << 16


@lowers(*CONVOLUTIONS)
def conv2d(node: Node) -> Value:
    kernel = node.weight("Filter")
    return finish(node, convolve(node, node.input("Input"), kernel, _bias(node, len(kernel))))


@lowers("conv2d_transpose", "depthwise_conv2d_transpose")
def conv2d_transpose(node: Node) -> Value:
    kernel = node.weight("Filter")
    geometry, size = _geometry(node, kernel), node.integers("output_size")
    node.choice("padding_algorithm", "EXPLICIT", "", "VALID")
    extra = node.integers("output_padding") or [0, 0]
    for attribute in ("strides", "dilations", "output_padding"):
        if max(node.integers(attribute), default=0) > LARGEST_ENLARGEMENT:
            node.refuse(attribute)
    if size:  # It picks among the sizes that a stride leaves open: make the largest, and crop.
        extra = [stride - 1 for stride in geometry["strides"]]
    operands = node.input("Input"), kernel, _bias(node, kernel.shape[1] * geometry["group"])
    result = node.emit("ConvTranspose", *operands, output_padding=extra, **geometry)
    return finish(node, _crop(node, result, size, extra) if size else result)


def _crop(node: Node, x: Value, size: list[int], most_spare: list[int]) -> Value:
    """As in Paddle, the run fails if the input's size cannot lead to this one."""
    spare = node.emit("Sub", node.graph.sizes(x, 2), size)
    margins = node.emit("Min", spare, node.emit("Sub", most_spare, spare))
    return node.emit("Slice", node.graph.unless_negative(margins, x), [0, 0], size, [2, 3])


def convolve(node: Node, x: Value, kernel: NDArray[Any], bias: Operand = None) -> Value:
    return node.emit("Conv", x, kernel, bias, rank=4, **_geometry(node, kernel))


def finish(node: Node, x: Value) -> Value:
    """The fused activation, and then a fused residual connection."""
    # Older programs have only fuse_relu. In newer ones it repeats act_type, if that is relu.
    if node.get("fuse_relu", False) and not node.has("with_act"):
        x = node.emit("Relu", x)
    elif node.get("with_act", False):
        x = fused_activation(
            node, x, "act_type", ceiling="fuse_brelu_threshold", leak="leaky_relu_alpha"
        )
    node.ignore("act_type", "fuse_brelu_threshold", "leaky_relu_alpha", "slope", "offset")
    node.ignore("hard_swish_threshold", "hard_swish_scale", "hard_swish_offset")

    if residual := node.choice("fuse_elementwise_op_type", "", _ADD, _ADD_THEN_RELU):
        x = node.emit("Add", x, node.input("SecondInput"))
    return node.emit("Relu", x) if residual == _ADD_THEN_RELU else x


def _padding(node: Node, window: Sequence[int], strides: Sequence[int]) -> dict[str, Any]:
    """ONNX's attributes for the padding of a convolution or a pool."""
    sizes = node.integers("paddings", 0, 0)
    algorithm = node.choice("padding_algorithm", "EXPLICIT", "", "SAME", "VALID")
    if algorithm == "SAME":
        if max(window) == 1:
            return {"pads": [0, 0, 0, 0]}
        # Where windows leave gaps, ONNX Runtime pads by a negative amount and Paddle by none.
        if any(size < stride for size, stride in zip(window, strides, strict=True)):
            node.refuse("padding_algorithm")
        return {"auto_pad": "SAME_UPPER"}
    if len(sizes) not in (2, 4) or min(sizes) < 0 or max(sizes) > WIDEST_PADDING:
        node.refuse("paddings")
    elif algorithm != "VALID":
        # Paddle's four are top, bottom, left, right. ONNX has both starts and then both ends.
        return {"pads": sizes * 2 if len(sizes) == 2 else sizes[::2] + sizes[1::2]}
    return {"pads": [0, 0, 0, 0]}


def _pair(node: Node, attribute: str) -> list[int]:
    """A positive height and width."""
    sizes = node.integers(attribute, 1, 1)
    if len(sizes) == 2 and min(sizes) > 0:
        return sizes
    node.refuse(attribute)
    return [1, 1]


def _geometry(node: Node, kernel: NDArray[Any]) -> dict[str, Any]:
    strides, dilations = _pair(node, "strides"), _pair(node, "dilations")
    pads, groups = _padding(node, kernel.shape[2:], strides), node.get("groups", 1)
    if groups < 1 or len(kernel) % groups:
        node.refuse("groups")
    if "auto_pad" in pads:  # Paddle drops the dilation.
        dilations = [1, 1]
    return {"strides": strides, "dilations": dilations, "group": groups} | pads


def _bias(node: Node, channels: int) -> NDArray[Any] | None:
    if (bias := node.bias()) is not None and bias.size != channels:
        raise Unsupported(f"{node.type} with {bias.size} biases for {channels} channels")
    return bias


@lowers("pool2d", "max_pool2d_with_index")
def pool2d(node: Node) -> Value:
    x, is_max = node.input(), node.choice("pooling_type", "max", "avg") == "max"
    is_adaptive = node.get("adaptive", False)
    if not node.get("global_pooling", False) and not is_adaptive:
        return _by_window(node, x, is_max)

    size = [1, 1] if node.get("global_pooling", False) else _pair(node, "ksize")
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
    window, strides = _pair(node, "ksize"), _pair(node, "strides")
    pads = _padding(node, window, strides)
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
