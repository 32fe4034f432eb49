"""Kernels that compute on 8-bit integers, and the conversions between precisions.

Products are summed in float32, which holds them exactly up to 2**24, on every CPU.
"""

import numpy as np
from numpy.typing import NDArray

from targets.paddle.lowering.operators import convolution, layers
from targets.paddle.lowering.rules import Node, lowers
from targets.paddle.program import CONVOLUTIONS, Unsupported
from targets.runtimes.onnx.builder import FLOAT, Value

_INT8 = np.dtype(np.int8)
_CALIBS = ("calib", "calib_once")


@lowers(*_CALIBS, alias="fp32_to_int8")
def quantise(node: Node) -> Value:
    return _quantise(node, node.input("Input"), node.get("scale", 0.0))


@lowers(*_CALIBS, alias="int8_to_fp32")
def dequantise(node: Node) -> Value:
    return node.emit("Mul", _integers(node), node.get("scale", 1.0))


@lowers(*_CALIBS, alias="fp32_to_fp16")
@lowers(*_CALIBS, alias="fp16_to_fp32")
def keep_single_precision(node: Node) -> Value:
    node.ignore("scale")
    return node.input("Input")


@lowers(*_CALIBS, alias="int32_to_int64")
def widen(node: Node) -> Value:
    return node.graph.cast(node.input("Input"), np.int64)


@lowers(*_CALIBS, alias="int64_to_int32")
def narrow(node: Node) -> Value:
    return node.graph.cast(node.input("Input"), np.int32)


@lowers(*CONVOLUTIONS, alias="fp32_out", precision="int8")
def conv2d_to_float(node: Node) -> Value:
    sums = convolution.convolve(node, _integers(node), node.weight("Filter", _INT8).astype(FLOAT))
    return convolution.finish(node, _rescale(node, sums, "Filter0_scale", (-1, 1, 1)))


@lowers(*CONVOLUTIONS, alias="int8_out", precision="int8")
def conv2d_to_int8(node: Node) -> Value:
    scale = _scales(node, "Output0_scale", "output_scale").item()
    return _quantise(node, conv2d_to_float(node), scale)


@lowers("fc", alias="fp32out", precision="int8")
@lowers("fc", alias="fp32_out", precision="int8")
def fc_to_float(node: Node) -> Value:
    sums = layers.fc_product(node, _integers(node), node.weight("W", _INT8).astype(FLOAT))
    return layers.fc_activation(node, _rescale(node, sums, "W0_scale", (-1,)))


@lowers("fc", alias="int8out", precision="int8")
@lowers("fc", alias="int8_out", precision="int8")
def fc_to_int8(node: Node) -> Value:
    return _quantise(node, fc_to_float(node), _scales(node, "Out0_scale", "output_scale").item())


@lowers("matmul", alias="def", precision="int8")
def matmul_to_float(node: Node) -> Value:
    node.choice("alpha", 1.0)
    node.choice("head_number", 1)
    weight = node.weight("Y", _INT8)
    scales = _scales(node, "Y0_scale", "weight_scale")
    if weight.ndim != 2 or len(scales) not in (1, weight.shape[1]):
        raise Unsupported(f"an int8 matmul with {len(scales)} scales for {list(weight.shape)}")
    sums = node.emit("MatMul", _integers(node, "X"), weight.astype(FLOAT))
    return node.emit("Mul", scales * _scales(node, "X0_scale", "input_scale").item(), sums)


def _integers(node: Node, slot: str = "Input") -> Value:
    if (x := node.input(slot)).dtype != _INT8:
        raise Unsupported(f"an int8 {node.type} whose input is {x.dtype.name}")
    return node.graph.cast(x, FLOAT)


def _rescale(node: Node, sums: Value, weight_scales: str, shape: tuple[int, ...]) -> Value:
    scales = _scales(node, weight_scales, "weight_scale")
    scales *= _scales(node, "Input0_scale", "input_scale").item()
    # With the constant first, the runtime does not fold it into the weights and blur the sums.
    return layers.add_bias(node, node.emit("Mul", scales.reshape(shape), sums), shape)


def _scales(node: Node, attribute: str, older_name: str) -> NDArray[np.float32]:
    if node.has(attribute) or not node.has(older_name):
        scales: list[float] = node.get(attribute, [])
    else:
        is_list = older_name == "weight_scale"
        scales = node.get(older_name, []) if is_list else [node.get(older_name, 0.0)]
    if not scales:
        raise Unsupported(f"an int8 {node.type} with no {attribute}")
    return np.array(scales, FLOAT)


def _quantise(node: Node, x: Value, scale: float) -> Value:
    if not scale > 0:
        raise Unsupported(f"{node.type} with a scale of {scale}")
    steps = node.emit("Clip", node.emit("Div", x, scale), -127, 127)
    # Paddle-Lite rounds halves away from zero, and ONNX's Round to even. The cast truncates.
    half = node.emit("Mul", node.emit("Sign", steps), float(np.nextafter(FLOAT.type(0.5), 0)))
    return node.graph.cast(node.emit("Add", steps, half), _INT8)
