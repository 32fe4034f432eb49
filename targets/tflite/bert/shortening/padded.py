"""Makes graphs of shorter fixed lengths, by shrinking the sequence wherever it was traced to."""

import copy
from collections.abc import Sequence
from typing import Any

from numpy.typing import NDArray

from targets.tflite.bert.shortening.folding import fold_constants
from targets.tflite.bert.shortening.layout import Layout
from targets.tflite.bert.shortening.rules import TracedNode, strided_windows, trace
from targets.tflite.edit.graph import Graph, Shape, UnsupportedGraph


class Shortener:
    """Studies a graph once, then writes it at any shorter length. Raises UnsupportedGraph."""

    def __init__(self, graph: Graph, example: Sequence[NDArray[Any]]) -> None:
        self._length = example[0].shape[1]
        self._graph = fold_constants(graph, example)
        self._nodes, self._layouts = trace(self._graph)

    def shorten(self, length: int) -> Graph:
        by = self._length - length
        graph = self._graph.copy()
        for tensor, layout in self._layouts.items():
            graph.set_shape(tensor, layout.shortened(by))
        for node, operator in zip(self._nodes, graph.operators, strict=True):
            if not any(each.spans for each in (*node.inputs, *node.outputs)):
                continue
            for slot, layout in enumerate(node.inputs):
                if layout.spans and graph.is_constant(operator.inputs[slot]):
                    operator.inputs[slot] = _cut_constant(graph, operator.inputs[slot], layout, by)
            for slot, values in _size_parameters(node, by).items():
                dtype = graph.constant(operator.inputs[slot]).dtype
                operator.inputs[slot] = graph.add_constant(values, dtype)
            if node.kind == "RESHAPE":
                # The shape may have been in the options, which this operand overrides.
                operator.inputs[1:] = [graph.add_constant(node.output.shortened(by), "int32")]
                operator.builtinOptionsType, operator.builtinOptions = 0, None
        graph.prune()
        return graph


def _cut_constant(graph: Graph, tensor: int, layout: Layout, by: int) -> int:
    """A new tensor, since other operators may need the whole one."""
    cut = graph.add_constant(layout.cut(graph.constant(tensor), by))
    quantisation = graph.tensors[cut].quantization = copy.copy(graph.tensors[tensor].quantization)
    if quantisation is not None and quantisation.scale is not None and len(quantisation.scale) > 1:
        axis = quantisation.quantizedDimension
        channels = Layout((layout.shape[axis],), layout.along(axis))
        quantisation.scale = channels.cut(quantisation.scale, by)
        if quantisation.zeroPoint is not None and len(quantisation.zeroPoint) > 1:
            quantisation.zeroPoint = channels.cut(quantisation.zeroPoint, by)
    return cut


def _size_parameters(node: TracedNode, by: int) -> dict[int, Sequence[int]]:
    """New values, by slot, for the operands that spell sizes out."""
    source, result = node.inputs[0].shortened(by), node.output.shortened(by)
    match node.kind:
        case "FILL":
            return {0: result}
        case "BROADCAST_TO":
            return {1: result}
        case "TILE":
            return {1: [whole // part for whole, part in zip(result, source, strict=True)]}
        case "SPLIT_V":
            return {1: [part.shortened(by)[node.integers(2)[0]] for part in node.outputs]}
        case "SLICE":
            for axis, start in enumerate(node.integers(1)):
                _check_within(source, axis, start + result[axis])
            return {2: result}
        case "STRIDED_SLICE":
            return _strided_bounds(node, by)
    return {}


def _strided_bounds(node: TracedNode, by: int) -> dict[int, Sequence[int]]:
    source = node.inputs[0]
    shortened = source.shortened(by)
    begin, end = node.integers(1), node.integers(2)
    windows, axes = strided_windows(node)
    counts = node.output.viewed_as(*map(len, windows)).shortened(by)
    for entry, axis in axes.items():
        if source.along(axis):
            begin[entry], end[entry] = windows[axis].start, windows[axis].start + counts[axis]
            _check_within(shortened, axis, end[entry])
    return {1: begin, 2: end}


def _check_within(shape: Shape, axis: int, end: int) -> None:
    # Some kernels would read past the tensor's end without complaint.
    if end > shape[axis]:
        raise UnsupportedGraph("it reads a position beyond the shorter length")
