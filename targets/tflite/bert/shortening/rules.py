"""How the sequence passes through each operator.

Rules work in both directions, since a position table or a tiled mask turns out to hold the
sequence only where it meets something that does. They are applied until nothing more is learnt.
"""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from math import prod
from typing import Any

from targets.tflite.bert.shortening.layout import Layout, tie
from targets.tflite.edit.graph import ABSENT, Graph, Operator, UnsupportedGraph


@dataclass
class TracedNode:
    """An operator, with the layouts of its operands."""

    graph: Graph
    operator: Operator
    inputs: list[Layout]
    outputs: list[Layout]

    @property
    def kind(self) -> str:
        return self.graph.kind(self.operator)

    @property
    def output(self) -> Layout:
        return self.outputs[0]

    def option(self, name: str) -> Any:
        """Options that are left out of the file are all zero, as far as rules are concerned."""
        return getattr(self.operator.builtinOptions, name, 0)

    def integers(self, slot: int) -> list[int]:
        tensor = self.operator.inputs[slot]
        if not self.graph.is_constant(tensor):
            raise UnsupportedGraph(f"a parameter of {self.kind} depends on the text")
        return [int(value) for value in self.graph.constant(tensor).flat]


def trace(graph: Graph) -> tuple[list[TracedNode], dict[int, Layout]]:
    """Find the sequence throughout a folded graph. Returns its nodes, and layouts by tensor.

    Each use of a constant has a layout of its own, held only by its node: converters merge equal
    constants, so one may be a row of positions here and a row of features there.
    """
    layouts: dict[int, Layout] = {}

    def layout(tensor: int) -> Layout:
        if tensor == ABSENT:
            return Layout(())
        fresh = Layout(graph.shape(tensor))
        return fresh if graph.is_constant(tensor) else layouts.setdefault(tensor, fresh)

    nodes = [
        TracedNode(graph, each, list(map(layout, each.inputs)), list(map(layout, each.outputs)))
        for each in graph.operators
    ]
    for tensor in graph.subgraph.inputs:
        layout(tensor).add_sequence(1)

    known = 0
    while known < (known := sum(len(each.spans) for each in layouts.values())):
        for node in (*nodes, *reversed(nodes)):
            if any(each.spans for each in (*node.inputs, *node.outputs)):
                _RULES.get(node.kind, _unknown)(node)
    if any(layout(tensor).spans for tensor in graph.subgraph.outputs):
        raise UnsupportedGraph("its output has a value for each position")
    return nodes, layouts


def strided_windows(node: TracedNode) -> tuple[list[range], dict[int, int]]:
    """What a STRIDED_SLICE takes along each axis, and the axis of each entry that indexes one."""
    if node.option("offset"):
        raise UnsupportedGraph("STRIDED_SLICE gives its ends as offsets")
    windows = [range(size) for size in node.inputs[0].shape]
    axes, axis = {}, 0
    entries = list(zip(node.integers(1), node.integers(2), node.integers(3), strict=True))
    for entry, (begin, end, step) in enumerate(entries):
        bit = 1 << entry
        if node.option("ellipsisMask") & bit:
            new_axes_to_come = (node.option("newAxisMask") >> entry + 1).bit_count()
            axis = len(windows) - (len(entries) - entry - 1 - new_axes_to_come)
        if (node.option("ellipsisMask") | node.option("newAxisMask")) & bit:
            continue
        first = None if node.option("beginMask") & bit else begin
        last = None if node.option("endMask") & bit else end
        if node.option("shrinkAxisMask") & bit:
            windows[axis] = windows[axis][first:][:1]
        else:
            windows[axis] = windows[axis][first:last:step]
        axes[entry] = axis
        axis += 1
    return windows, axes


def _unknown(node: TracedNode) -> None:
    raise UnsupportedGraph(f"the sequence passes through {node.kind}")


def _tie_axes(one: Layout, axes: Iterable[int], other: Layout, other_axes: Iterable[int]) -> None:
    for axis, other_axis in zip(axes, other_axes, strict=True):
        tie(one, axis, other, other_axis)


def _except(layout: Layout, *axes: int) -> list[int]:
    left_out = {axis % layout.rank for axis in axes}
    return [axis for axis in range(layout.rank) if axis not in left_out]


def _broadcast(operand: Layout, result: Layout, skip_last: int = 0) -> None:
    for axis in range(-operand.rank, -skip_last):
        if operand.shape[axis] > 1:
            tie(operand, axis, result, axis)


def _window(source: Layout, axis: int, result: Layout, start: int) -> None:
    """`result` is a run of `source` along the axis."""
    count = result.shape[axis]
    if source.is_sequence(axis) and count < source.shape[axis]:
        # Most of it is the sequence with trimmed ends. Less is a fixed part, such as [CLS].
        if 2 * count > source.shape[axis]:
            result.add_sequence(axis)
    elif all(start % span.extent == count % span.extent == 0 for span in source.along(axis)):
        tie(source, axis, result, axis)


def _elementwise(node: TracedNode) -> None:
    for operand in node.inputs:
        _broadcast(operand, node.output)


def _like_first_input(node: TracedNode) -> None:
    _broadcast(node.inputs[0], node.output)


def _reshape(node: TracedNode) -> None:
    node.output.spans |= node.inputs[0].spans
    node.inputs[0].spans |= node.output.spans


def _transpose(node: TracedNode) -> None:
    _tie_axes(node.inputs[0], node.integers(1), node.output, range(node.output.rank))


def _reduce(node: TracedNode) -> None:
    source = node.inputs[0]
    kept = _except(source, *node.integers(1))
    result = node.output.viewed_as(*(source.shape[axis] for axis in kept))
    _tie_axes(source, kept, result, range(result.rank))


def _fully_connected(node: TracedNode) -> None:
    """Converters also write attention's products this way, with activations as the weights."""
    weights = node.inputs[1]
    units, depth = weights.shape
    rows = prod(node.output.shape) // units
    source, result = node.inputs[0].viewed_as(rows, depth), node.output.viewed_as(rows, units)
    tie(source, 0, result, 0)
    tie(source, 1, weights, 1)
    tie(weights, 0, result, 1)
    for bias in node.inputs[2:]:
        _broadcast(bias, result)


def _batch_matmul(node: TracedNode) -> None:
    left, right = node.inputs
    left_rows, left_depth = (-1, -2) if node.option("adjX") else (-2, -1)
    right_depth, right_columns = (-1, -2) if node.option("adjY") else (-2, -1)
    tie(left, left_rows, node.output, -2)
    tie(left, left_depth, right, right_depth)
    tie(right, right_columns, node.output, -1)
    for operand in node.inputs:
        _broadcast(operand, node.output, skip_last=2)


def _convolution(node: TracedNode) -> None:
    source = node.inputs[0]
    for axis in range(3):
        if source.shape[axis] == node.output.shape[axis]:
            tie(source, axis, node.output, axis)
        elif source.along(axis):
            _unknown(node)


def _lookup(table: Layout, axis: int, indices: Layout, result: Layout, batch_axes: int = 0) -> None:
    picked = range(axis, axis + indices.rank - batch_axes)
    _tie_axes(table, _except(table, axis), result, _except(result, *picked))
    _tie_axes(indices, range(indices.rank), result, [*range(batch_axes), *picked])


def _gather(node: TracedNode) -> None:
    table, indices = node.inputs
    _lookup(table, node.option("axis") % table.rank, indices, node.output, node.option("batchDims"))


def _embedding_lookup(node: TracedNode) -> None:
    _lookup(node.inputs[1], 0, node.inputs[0], node.output)


def _gather_nd(node: TracedNode) -> None:
    table, indices = node.inputs
    outer, rank = indices.rank - 1, node.output.rank
    _tie_axes(indices, range(outer), node.output, range(outer))
    _tie_axes(table, range(indices.shape[-1], table.rank), node.output, range(outer, rank))


def _stack(parts: Sequence[Layout], axis: int, whole: Layout) -> None:
    for part in parts:
        _tie_axes(part, range(part.rank), whole, _except(whole, axis))


def _one_hot(node: TracedNode) -> None:
    _stack(node.inputs[:1], node.option("axis"), node.output)


def _pack(node: TracedNode) -> None:
    _stack(node.inputs, node.option("axis"), node.output)


def _unpack(node: TracedNode) -> None:
    if node.inputs[0].along(node.option("axis")):
        _unknown(node)
    _stack(node.outputs, node.option("axis"), node.inputs[0])


def _concatenation(node: TracedNode) -> None:
    axis, whole = node.option("axis"), node.output
    for part in node.inputs:
        _tie_axes(part, _except(part, axis), whole, _except(whole, axis))
    sequences = [part for part in node.inputs if part.is_sequence(axis)]
    if len(sequences) == 1 and 2 * sequences[0].shape[axis] > whole.shape[axis]:
        whole.add_sequence(axis)  # Padding, spelt another way.
    else:
        for part in node.inputs:
            tie(part, axis, whole, axis)


def _pad(node: TracedNode) -> None:
    source = node.inputs[0]
    for axis in range(source.rank):
        if source.is_sequence(axis):
            node.output.add_sequence(axis)
        elif source.along(axis) or source.shape[axis] == node.output.shape[axis]:
            tie(source, axis, node.output, axis)


def _split(node: TracedNode) -> None:
    for part in node.outputs:
        _tie_axes(node.inputs[1], range(part.rank), part, range(part.rank))


def _split_v(node: TracedNode) -> None:
    (split_axis,), start = node.integers(2), 0
    for part in node.outputs:
        for axis in range(part.rank):
            _window(node.inputs[0], axis, part, start if axis == split_axis % part.rank else 0)
        start += part.shape[split_axis]


def _slice(node: TracedNode) -> None:
    for axis, start in enumerate(node.integers(1)):
        _window(node.inputs[0], axis, node.output, start)


def _strided_slice(node: TracedNode) -> None:
    source = node.inputs[0]
    windows, _ = strided_windows(node)
    result = node.output.viewed_as(*map(len, windows))
    for axis, window in enumerate(windows):
        if window.step != 1 and source.along(axis):
            _unknown(node)
        _window(source, axis, result, window.start)


def _fill(node: TracedNode) -> None:
    """Its operands are a shape and a scalar. Only what reads the result can tell more."""


_ELEMENTWISE = """
    ABS ADD ADD_N CAST CEIL COS DEQUANTIZE DIV ELU EQUAL EXP FLOOR FLOOR_DIV FLOOR_MOD GELU GREATER
    GREATER_EQUAL HARD_SWISH L2_NORMALIZATION LEAKY_RELU LESS LESS_EQUAL LOG LOG_SOFTMAX LOGICAL_AND
    LOGICAL_NOT LOGICAL_OR LOGISTIC MAXIMUM MINIMUM MUL NEG NOT_EQUAL POW PRELU QUANTIZE RELU RELU6
    RELU_0_TO_1 RELU_N1_TO_1 ROUND RSQRT SELECT SELECT_V2 SIGN SIN SOFTMAX SQRT SQUARE
    SQUARED_DIFFERENCE SUB TANH
"""
_REDUCTIONS = "ARG_MAX ARG_MIN MEAN REDUCE_ALL REDUCE_ANY REDUCE_MAX REDUCE_MIN REDUCE_PROD SUM"

_RULES: dict[str, Callable[[TracedNode], None]] = {
    kind: rule
    for kinds, rule in {
        _ELEMENTWISE: _elementwise,
        _REDUCTIONS: _reduce,
        "BATCH_MATMUL": _batch_matmul,
        "BROADCAST_TO CUMSUM TILE": _like_first_input,
        "CONCATENATION": _concatenation,
        "CONV_2D DEPTHWISE_CONV_2D": _convolution,
        "EMBEDDING_LOOKUP": _embedding_lookup,
        "EXPAND_DIMS RESHAPE SQUEEZE": _reshape,
        "FILL": _fill,
        "FULLY_CONNECTED": _fully_connected,
        "GATHER": _gather,
        "GATHER_ND": _gather_nd,
        "ONE_HOT": _one_hot,
        "PACK": _pack,
        "PAD PADV2": _pad,
        "SLICE": _slice,
        "SPLIT": _split,
        "SPLIT_V": _split_v,
        "STRIDED_SLICE": _strided_slice,
        "TRANSPOSE": _transpose,
        "UNPACK": _unpack,
    }.items()
    for kind in kinds.split()
}
