"""Activations, on their own and fused into another operator, arithmetic, and reductions."""

import math

from targets.paddle.lowering.operators.shapes import scalar_as_declared
from targets.paddle.lowering.rules import Node, lowers
from targets.runtimes.onnx.builder import INT64, Value

_PLAIN = {
    "relu": "Relu", "sigmoid": "Sigmoid", "tanh": "Tanh", "exp": "Exp", "log": "Log",
    "sqrt": "Sqrt", "abs": "Abs", "floor": "Floor", "erf": "Erf",
}  # fmt: skip
_WITH_CONSTANTS = ("relu6", "leaky_relu", "hard_sigmoid", "hard_swish", "swish", "prelu")
FUSED_ACTIVATIONS = ("relu", "sigmoid", "tanh", "abs", *_WITH_CONSTANTS)

_BINARY = ("add", "sub", "mul", "div", "max", "min", "pow")
_REDUCTIONS = {"reduce_mean": "ReduceMean", "reduce_max": "ReduceMax", "reduce_min": "ReduceMin"}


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
        shape = [1] if mode == "all" else [-1] + [1] * (x.rank - 2)
        slopes = node.graph.reshape(slopes, *shape)
    return node.emit("PRelu", x, slopes)


@lowers(*(f"fusion_elementwise_{name}_activation" for name in _BINARY))
def binary_with_activation(node: Node) -> Value:
    return fused_activation(node, binary(node), "act_type")


@lowers(*(f"elementwise_{name}" for name in _BINARY))
def binary(node: Node) -> Value:
    name = node.type.removeprefix("fusion_").split("_")[1]
    x, y = node.input("X"), node.input("Y")
    rank, axis = max(x.rank, y.rank), node.get("axis", -1)

    def aligned(value: Value) -> Value:
        """The one with fewer axes starts at `axis` of the other."""
        if axis == -1 or value.rank in (0, rank):
            return value
        if not 0 <= axis < rank:
            node.refuse("axis")
            return value
        if (missing := rank - axis - value.rank) < 0:  # Then its last sizes must be 1.
            return node.graph.squeeze(value, range(missing, 0))
        return node.graph.unsqueeze(value, range(-missing, 0))

    return node.emit(name.title(), aligned(x), node.graph.cast(aligned(y), x.dtype), rank=rank)


@lowers("sum")
def add_all(node: Node) -> Value:
    return node.emit("Sum", *node.inputs("X"))


@lowers("scale")
def scale(node: Node) -> Value:
    x, factor, bias = node.input(), node.get("scale", 1.0), node.get("bias", 0.0)
    if not node.get("bias_after_scale", True):
        bias *= factor
    result = fused_activation(node, _affine(node, x, factor, bias), "activation_type")
    if node.get("fuse_scaleact", False):
        return _affine(node, result, node.get("scale1", 1.0), node.get("bias1", 0.0))
    return result


def _affine(node: Node, x: Value, factor: float, bias: float) -> Value:
    if x.dtype.kind != "f" and not (factor.is_integer() and bias.is_integer()):
        node.problems.append(f"{node.type} of integers by a fraction")
    x = x if factor == 1 else node.emit("Mul", x, factor)
    return node.emit("Add", x, bias) if bias else x


@lowers("pow")
def power(node: Node) -> Value:
    return node.emit("Pow", node.input(), node.get("factor", 1.0))


@lowers("square")
def square(node: Node) -> Value:
    return node.emit("Mul", node.input(), node.input())


@lowers("clip")
def clip(node: Node) -> Value:
    return node.emit("Clip", node.input(), node.get("min", 0.0), node.get("max", 0.0))


@lowers("reduce_sum", *_REDUCTIONS)
def reduce(node: Node) -> Value:
    x, axes, keep = node.input(), node.integers("dim", 0), node.get("keep_dim", False)
    node.choice("in_dtype", -1)
    node.choice("out_dtype", -1)
    if node.get("reduce_all", False) or not axes:
        axes = list(range(x.rank))
    rank = x.rank if keep else x.rank - len(axes)
    if node.type == "reduce_sum":
        return scalar_as_declared(node, node.emit("ReduceSum", x, axes, keepdims=keep, rank=rank))
    result = node.emit(_REDUCTIONS[node.type], x, axes=axes, keepdims=keep, rank=rank)
    return scalar_as_declared(node, result)


@lowers("arg_max")
def arg_max(node: Node) -> Value:
    x, axis, keep = node.input(), node.get("axis", -1), node.get("keepdims", False)
    rank = x.rank if keep else x.rank - 1
    indices = node.emit("ArgMax", x, axis=axis, keepdims=keep, rank=rank, dtype=INT64)
    is_narrow = node.choice("dtype", -1, 2, 3) == 2
    return scalar_as_declared(node, node.graph.cast(indices, "int32" if is_narrow else INT64))
