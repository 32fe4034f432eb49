"""Works out what a graph's fixed input shapes already decide: constants, and where values go."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from math import prod
from typing import Any

import numpy as np
from numpy.typing import NDArray

from targets.runtimes.litert import Kernels
from targets.runtimes.litert.session import LiteRtSession
from targets.tflite.edit.graph import ABSENT, Graph, Operator

Addresses = NDArray[np.int64]
"""For each element, the tensor that it was computed in, and its place there."""

_PLACE_BITS = 32
_MOVES = {"EXPAND_DIMS", "PACK", "RESHAPE", "SLICE", "SPLIT", "SQUEEZE", "TRANSPOSE", "UNPACK"}
_READS_ONLY_SHAPES = {"RANK", "SHAPE", "ZEROS_LIKE"}


def fold_constants(graph: Graph, example: Sequence[NDArray[Any]]) -> Graph:
    """A copy for inputs of the example's shapes, in which every tensor states its true shape.

    What does not depend on the inputs' values (shape arithmetic, ranges, fills) becomes a constant.
    """
    foldable = _foldable_tensors(graph)
    observed = graph.copy()
    observed.subgraph.outputs += foldable
    session = LiteRtSession(observed.serialise(), Kernels(delegate="none"))
    session.run(example)

    folded = graph.copy()
    for tensor, shape in session.tensor_shapes().items():
        # The runtime appends scratch tensors of its own.
        if tensor < len(graph.tensors) and not graph.is_constant(tensor):
            folded.set_shape(tensor, shape)
    for output in session.outputs[len(graph.subgraph.outputs) :]:
        folded.set_constant(output.index, session.read(output))
    folded.subgraph.operators = [
        operator for operator in folded.operators if set(foldable).isdisjoint(operator.outputs)
    ]
    folded.prune()
    return folded


def _foldable_tensors(graph: Graph) -> list[int]:
    known = {ABSENT, *filter(graph.is_constant, range(len(graph.tensors)))}
    foldable = []
    for operator in graph.operators:
        kind = graph.kind(operator)
        if kind in _READS_ONLY_SHAPES or (operator.inputs and known.issuperset(operator.inputs)):
            known.update(operator.outputs)
            # Compressed weights stay compressed.
            if not (kind == "DEQUANTIZE" and graph.is_constant(operator.inputs[0])):
                foldable += operator.outputs
    return foldable


class Origins:
    """Sees through the operators that only move values, by running them on the values' addresses.

    It describes a folded graph as it was when this was made.
    """

    def __init__(self, graph: Graph) -> None:
        self._graph = graph
        self.producers = {tensor: each for each in graph.operators for tensor in each.outputs}
        self._consumers: dict[int, list[Operator]] = defaultdict(list)
        for operator in graph.operators:
            for tensor in operator.inputs:
                self._consumers[tensor].append(operator)

    def of(self, tensor: int) -> Addresses:
        shape, operator = self._graph.shape(tensor), self.producers.get(tensor)
        if operator is None or not self.is_move(operator):
            return (np.arange(prod(shape)) + (tensor << _PLACE_BITS)).reshape(shape)
        # A copy, or one head's addresses would keep those of all heads alive.
        return self._moved(operator, operator.outputs.index(tensor)).copy().reshape(shape)

    def holds(self, tensor: int, addresses: Addresses) -> bool:
        """Whether these are all of the tensor's elements, in order."""
        return np.array_equal(self.of(tensor).ravel(), addresses.ravel())

    def maker(self, addresses: Addresses) -> Operator | None:
        """The operator that computed the first of these."""
        return self.producers.get(int(addresses.flat[0]) >> _PLACE_BITS)

    def downstream(self, tensor: int) -> Iterator[Operator]:
        """The moves that carry a tensor's values on, and the operators that then read them."""
        for operator in self._consumers[tensor]:
            yield operator
            if self.is_move(operator):
                for output in operator.outputs:
                    yield from self.downstream(output)

    def is_move(self, operator: Operator) -> bool:
        return self._graph.kind(operator) in _MOVES

    def _moved(self, operator: Operator, output: int) -> Addresses:
        constant, inputs = self._graph.constant, operator.inputs
        match self._graph.kind(operator):
            case "TRANSPOSE":
                return self.of(inputs[0]).transpose(constant(inputs[1]))
            case "PACK":
                return np.stack(list(map(self.of, inputs)), operator.builtinOptions.axis)
            case "UNPACK":
                return self.of(inputs[0]).take([output], operator.builtinOptions.axis)
            case "SPLIT":
                axis = constant(inputs[0]).item()
                return np.split(self.of(inputs[1]), len(operator.outputs), axis)[output]
            case "SLICE":
                bounds = zip(
                    constant(inputs[1]), self._graph.shape(operator.outputs[0]), strict=True
                )
                return self.of(inputs[0])[tuple(slice(at, at + size) for at, size in bounds)]
        return self.of(inputs[0])
