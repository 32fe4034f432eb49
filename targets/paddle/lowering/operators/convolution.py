"""Convolutions, with whatever the optimiser fused into them."""

from collections.abc import Sequence
from typing import Any

from numpy.typing import NDArray

from targets.paddle.lowering.limits import LARGEST_ENLARGEMENT, WIDEST_PADDING
from targets.paddle.lowering.node import Node
from targets.paddle.lowering.operators.activations import fused_activation
from targets.paddle.lowering.registry import lowers
from targets.paddle.program import Unsupported
from targets.runtimes.onnx.builder import Operand, Value

_ADD, _ADD_THEN_RELU = "elementwise_add", "fusion_elementwise_add_activation"


@lowers("conv2d", "depthwise_conv2d")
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


def padding(node: Node, window: Sequence[int], strides: Sequence[int]) -> dict[str, Any]:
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


def pair(node: Node, attribute: str) -> list[int]:
    """A positive height and width."""
    sizes = node.integers(attribute, 1, 1)
    if len(sizes) == 2 and min(sizes) > 0:
        return sizes
    node.refuse(attribute)
    return [1, 1]


def _geometry(node: Node, kernel: NDArray[Any]) -> dict[str, Any]:
    strides, dilations = pair(node, "strides"), pair(node, "dilations")
    pads, groups = padding(node, kernel.shape[2:], strides), node.get("groups", 1)
    if groups < 1 or len(kernel) % groups:
        node.refuse("groups")
    if "auto_pad" in pads:  # Paddle drops the dilation.
        dilations = [1, 1]
    return {"strides": strides, "dilations": dilations, "group": groups} | pads


def _bias(node: Node, channels: int) -> NDArray[Any] | None:
    if not node.optional("Bias"):
        return None
    if (bias := node.weight("Bias")).size != channels:
        raise Unsupported(f"{node.type} with {bias.size} biases for {channels} channels")
    return bias.reshape(-1)
