"""Activations, on their own and fused into another operator."""

import math
from collections.abc import Callable

from targets.paddle.lowering.rules import Node, lowers
from targets.runtimes.onnx.builder import Value

_PLAIN = {
    "relu": "Relu", "sigmoid": "Sigmoid", "tanh": "Tanh", "exp": "Exp", "log": "Log",
    "sqrt": "Sqrt", "abs": "Abs", "floor": "Floor", "erf": "Erf",
}  # fmt: skip
FUSED_ACTIVATIONS = (
    *("relu", "sigmoid", "tanh", "abs"),
    *("relu6", "leaky_relu", "hard_sigmoid", "hard_swish", "swish", "prelu"),
)


@lowers(*_PLAIN)
def plain(node: Node) -> Value:
    return node.emit(_PLAIN[node.type], node.input())


@lowers("relu6")
def relu6(node: Node) -> Value:
    return node.emit("Clip", node.input(), 0, node.get("threshold", 6.0))


@lowers("leaky_relu")
def leaky_relu(node: Node) -> Value:
    return node.emit("LeakyRelu", node.input(), alpha=node.get("alpha", 0.02))


@lowers("hard_sigmoid")
def hard_sigmoid(node: Node) -> Value:
    return _hard_sigmoid(node, node.input())


@lowers("hard_swish")
def hard_swish(node: Node) -> Value:
    return _hard_swish(node, node.input(), prefix="")


@lowers("swish", "silu")
def swish(node: Node) -> Value:
    return _swish(node, node.input(), node.get("beta", 1.0))


@lowers("prelu")
def prelu(node: Node) -> Value:
    return _prelu(node, node.input(), "Alpha", "mode")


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
    activations: dict[str, Callable[[], Value]] = {
        "relu6": lambda: node.emit("Clip", x, 0, node.get(ceiling, 6.0)),
        "leaky_relu": lambda: node.emit("LeakyRelu", x, alpha=node.get(leak, 0.02)),
        "hard_sigmoid": lambda: _hard_sigmoid(node, x),
        "hard_swish": lambda: _hard_swish(node, x, prefix="hard_swish_"),
        "swish": lambda: _swish(node, x, node.get("swish_scale", 1.0)),
        "prelu": lambda: _prelu(node, x, "Prelu_alpha", "prelu_mode"),
    }
    name = node.choice(attribute, "", *FUSED_ACTIVATIONS)
    node.ignore(f"fuse_{name}")  # The optimiser says some of them twice.
    if name in _PLAIN:
        return node.emit(_PLAIN[name], x)
    return activations[name]() if name else x


def _hard_sigmoid(node: Node, x: Value) -> Value:
    return node.emit("HardSigmoid", x, alpha=node.get("slope", 0.2), beta=node.get("offset", 0.5))


def _hard_swish(node: Node, x: Value, prefix: str) -> Value:
    """x * clip(x + offset, 0, threshold) / scale"""
    threshold, scale = node.get(f"{prefix}threshold", 6.0), node.get(f"{prefix}scale", 6.0)
    offset = node.get(f"{prefix}offset", 3.0)
    gate = node.emit("HardSigmoid", x, alpha=1 / threshold, beta=offset / threshold)
    gated = node.emit("Mul", x, gate)
    return gated if threshold == scale else node.emit("Mul", gated, threshold / scale)


def _swish(node: Node, x: Value, beta: float) -> Value:
    return node.emit("Mul", x, node.emit("Sigmoid", x if beta == 1 else node.emit("Mul", x, beta)))


def _prelu(node: Node, x: Value, slot: str, mode_attribute: str) -> Value:
    slopes = node.input(slot)
    mode = node.choice(mode_attribute, "all", "channel", "element")
    if mode != "element":
        slopes = node.graph.reshape(slopes, [1] if mode == "all" else [-1] + [1] * (x.rank - 2))
    return node.emit("PRelu", x, slopes)
