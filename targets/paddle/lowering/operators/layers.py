"""Matrix products, normalisation, dropout and embeddings."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from targets.paddle.lowering.operators.elementwise import fused_activation
from targets.paddle.lowering.operators.shapes import merge_axes
from targets.paddle.lowering.rules import Node, lowers
from targets.runtimes.onnx.builder import Value

_WEIGHT_PADDING = 4


@lowers("fc")
def fc(node: Node) -> Value:
    product = fc_product(node, node.input("Input"), node.weight("W"))
    return fc_activation(node, add_bias(node, product))


def fc_product(node: Node, x: Value, weight: NDArray[Any]) -> Value:
    if node.get("padding_weights", False):
        weight = weight[:-_WEIGHT_PADDING, :-_WEIGHT_PADDING]
    first = node.get("in_num_col_dims", 1)
    if node.get("op_type", "") in ("matmul", "matmul_v2"):
        first = x.rank - 1
    node.ignore("x_num_col_dims", "y_num_col_dims")  # Left over from the mul that was fused.
    return node.emit("MatMul", merge_axes(node, x, first, x.rank - 1), weight)


def add_bias(node: Node, x: Value, shape: tuple[int, ...] = (-1,)) -> Value:
    bias = node.bias()
    return x if bias is None else node.emit("Add", x, bias.reshape(shape))


def fc_activation(node: Node, x: Value) -> Value:
    if node.get("activation_type", "") not in ("relu6", "leaky_relu"):
        node.choice("alpha", 1.0)  # Here it is the factor of the matmul that was fused.
    return fused_activation(node, x, "activation_type")


@lowers("mul")
def mul(node: Node) -> Value:
    x, y = node.input("X"), node.input("Y")
    if node.choice("y_num_col_dims", 1) != y.rank - 1:
        node.problems.append("mul by more than a matrix")
    return node.emit("MatMul", merge_axes(node, x, node.get("x_num_col_dims", 1), x.rank - 1), y)


@lowers("matmul", "matmul_v2", "bmm")
def matmul(node: Node) -> Value:
    def operand(slot: str) -> Value:
        value = node.input(slot)
        flag = f"transpose_{slot}" if node.type == "matmul" else f"trans_{slot.lower()}"
        if not node.get(flag, False) or value.rank < 2:
            return value
        *batch, rows, columns = range(value.rank)
        return node.emit("Transpose", value, perm=[*batch, columns, rows])

    x, y, factor = operand("X"), operand("Y"), node.get("alpha", 1.0)
    node.choice("head_number", 1)
    rank = max(x.rank, y.rank) - (min(x.rank, y.rank) == 1)
    product = node.emit("MatMul", x, y, rank=rank)
    return product if factor == 1 else node.emit("Mul", product, factor)


@lowers("batch_norm")
def batch_norm(node: Node) -> Value:
    """Always by the stored statistics, as in Paddle-Lite."""
    node.ignore("use_global_stats")
    statistics = map(node.input, ("Scale", "Bias", "Mean", "Variance"))
    epsilon = node.get("epsilon", 1e-5)
    return node.emit("BatchNormalization", node.input(), *statistics, epsilon=epsilon)


@lowers("layer_norm")
def layer_norm(node: Node) -> Value:
    x, first, graph = node.input(), node.get("begin_norm_axis", 1), node.graph
    rows = merge_axes(node, x, first, x.rank - 1)
    gain = node.optional("Scale") or node.emit(
        "Expand", graph.constant(1, x.dtype), graph.sizes(rows, -1), rank=1
    )
    epsilon = node.get("epsilon", 1e-5)
    result = node.emit("LayerNormalization", rows, gain, node.optional("Bias"), epsilon=epsilon)
    return result if rows is x else node.emit("Reshape", result, graph.sizes(x), rank=x.rank)


@lowers("dropout")
def dropout(node: Node) -> Value:
    kept = 1 - node.get("dropout_prob", 0.5)
    mode = node.choice("dropout_implementation", "downgrade_in_infer", "upscale_in_train")
    return node.input() if mode == "upscale_in_train" else node.emit("Mul", node.input(), kept)


@lowers("lookup_table", "lookup_table_v2")
def lookup_table(node: Node) -> Value:
    ids, table = node.input("Ids"), node.weight("W")
    node.ignore("entry", "table_class")  # For training on a parameter server.
    if node.type == "lookup_table":
        ids = node.graph.squeeze(ids, [-1])
    if (padding := node.get("padding_idx", -1)) != -1:
        table = table.copy()
        table[padding] = 0
    # ONNX would count a negative id from the end. One past the end fails, as it should.
    is_negative = node.emit("Less", ids, 0, dtype=np.bool_)
    ids = node.emit("Where", is_negative, np.array(len(table), ids.dtype), ids, dtype=ids.dtype)
    return node.emit("Gather", table, ids, rank=ids.rank + 1, dtype=table.dtype)
