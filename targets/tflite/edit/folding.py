"""Works out, by running a graph once, everything that its fixed input shapes already decide."""

from collections.abc import Sequence
from typing import Any

from numpy.typing import NDArray

from targets.runtimes.litert import Kernels
from targets.runtimes.litert.session import LiteRtSession
from targets.tflite.edit.graph import ABSENT, Graph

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
