"""Activations, on their own and fused into another operator."""

import math

from targets.paddle.lowering.rules import Node, lowers
from targets.runtimes.onnx.builder import Value

_PLAIN = {
    "relu": "Relu", "sigmoid": "Sigmoid", "tanh": "Tanh", "exp": "Exp", "log": "Log",
    "sqrt": "Sqrt", "abs": "Abs", "floor": "Floor", "erf": "Erf",
}  # fmt: skip
_WITH_CONSTANTS = ("relu6", "leaky_relu", "hard_sigmoid", "hard_swish", "swish", "prelu")
FUSED_ACTIVATIONS = ("relu", "sigmoid", "tanh", "abs", *_WITH_CONSTANTS)


@lowers(*_PLAIN, *_WITH_CONSTANTS, "silu")
def activation(node: Node) -> Value:
    return _activate(node, node.input(), node.type, ceiling="threshold", leak="alpha")


@lowers("gelu")
def gelu(node: Node) -> Value:
    x, emit = node.input(), node.emit
    if node.get("approximate", False):
        cubic = emit("Add", x, emit("Mul", emit("Pow", x, 3), 0.044715))
        gate = emit("Tanh", emit("Mul", cubic, math.sqrt(2 / math.pi)))
    else:
        gate = emit("Erf", emit("Div", x, math.sqrt(2)))
    return emit("Mul", emit("Mul", x, emit("Add", gate, 1)), 0.5)


@lowers("softmax")
def softmax(node: Node) -> Value:
    return node.emit("Softmax", node.input(), axis=node.get("axis", -1))


def fused_activation(
    node: Node, x: Value, attribute: str, *, ceiling: str = "alpha", leak: str = "alpha"
) -> Value:
    """Apply the activation that `attribute` names. Operators differ in naming its constants."""
    name = node.choice(attribute, "", *FUSED_ACTIVATIONS)
    node.ignore(f"fuse_{name}")  # The optimiser says some of them twice.
    return _activate(node, x, name, ceiling, leak) if name else x


def _activate(node: Node, x: Value, name: str, ceiling: str, leak: str) -> Value:
    emit, is_fused = node.emit, name != node.type
    match name:
        case "relu6":
            return emit("Clip", x, 0, node.get(ceiling, 6.0))
        case "leaky_relu":
            return emit("LeakyRelu", x, alpha=node.get(leak, 0.02))
        case "hard_sigmoid":
            slope, offset = node.get("slope", 0.2), node.get("offset", 0.5)
            return emit("HardSigmoid", x, alpha=slope, beta=offset)
        case "hard_swish":
            return _hard_swish(node, x, prefix="hard_swish_" if is_fused else "")
        case "swish" | "silu":
            beta = node.get("swish_scale" if is_fused else "beta", 1.0)
            return emit("Mul", x, emit("Sigmoid", x if beta == 1 else emit("Mul", x, beta)))
        case "prelu" if is_fused:
            return _prelu(node, x, "Prelu_alpha", "prelu_mode")
        case "prelu":
            return _prelu(node, x, "Alpha", "mode")
    return emit(_PLAIN[name], x)


def _hard_swish(node: Node, x: Value, prefix: str) -> Value:
    """x * clip(x + offset, 0, threshold) / scale"""
    threshold, scale = node.get(f"{prefix}threshold", 6.0), node.get(f"{prefix}scale", 6.0)
    offset = node.get(f"{prefix}offset", 3.0)
    gate = node.emit("HardSigmoid", x, alpha=1 / threshold, beta=offset / threshold)
    gated = node.emit("Mul", x, gate)
    return gated if threshold == scale else node.emit("Mul", gated, threshold / scale)


def _prelu(node: Node, x: Value, slot: str, mode_attribute: str) -> Value:
    slopes = node.input(slot)
    mode = node.choice(mode_attribute, "all", "channel", "element")
    if mode != "element":
        slopes = node.graph.reshape(slopes, [1] if mode == "all" else [-1] + [1] * (x.rank - 2))
    return node.emit("PRelu", x, slopes)
