"""The builder states the shapes that LiteRT then computes."""

import numpy as np
import pytest

from targets.runtimes.litert import Kernels
from targets.runtimes.litert.session import LiteRtSession
from targets.tflite.edit.builder import ANY, GraphBuilder
from targets.tflite.edit.graph import Graph

ROWS = np.arange(12, dtype=np.float32).reshape(3, 4)
MATRIX = ROWS[:2] - 3

# What to build on an input of [ANY, 4], the shape that is stated, and the result for ROWS.
OPERATORS = {
    "elementwise": (lambda b, x: b.elementwise("SUB", b.floats([1]), x), (ANY, 4), 1 - ROWS),
    "reduce": (lambda b, x: b.reduce("SUM", x, 0), (1, 4), ROWS.sum(0, keepdims=True)),
    "matmul": (lambda b, x: b.matmul(x, x, transpose_y=True), (ANY, ANY), ROWS @ ROWS.T),
    "dense": (lambda b, x: b.fully_connected(x, b.floats(MATRIX)), (ANY, 2), ROWS @ MATRIX.T),
    "gather": (lambda b, x: b.gather(x, b.ints([2, 0])), (2, 4), ROWS[[2, 0]]),
    "reshape": (lambda b, x: b.reshape(x, ANY, 2, 2), (ANY, 2, 2), ROWS.reshape(3, 2, 2)),
    "transpose": (lambda b, x: b.transpose(x, 1, 0), (4, ANY), ROWS.T),
    "slice": (lambda b, x: b.slice(x, (0, 1), (ANY, 2)), (ANY, 2), ROWS[:, 1:3]),
    "concatenate": (lambda b, x: b.concatenate([x, x], 0), (ANY, 4), np.vstack([ROWS, ROWS])),
    "split": (lambda b, x: b.split(x, 2, axis=1)[1], (ANY, 2), ROWS[:, 2:]),
}


def result_of(graph):
    session = LiteRtSession(graph.serialise(), Kernels("none"))
    session.run([ROWS])
    return session.read_all()[0]


@pytest.mark.parametrize(("operator", "shape", "expected"), OPERATORS.values(), ids=OPERATORS)
def test_an_open_size_passes_through(operator, shape, expected):
    build = GraphBuilder()
    result = operator(build, build.input("rows", (ANY, 4)))
    assert build.shape(result) == shape
    assert result_of(build.finish(result)).tolist() == expected.tolist()


def test_operators_can_be_appended_to_a_graph_that_was_read():
    first = GraphBuilder()
    data = first.finish(first.elementwise("NEG", first.input("rows", (3, 4)))).serialise()

    build = GraphBuilder(Graph.parse(data))
    flat = build.reshape(*build.graph.subgraph.outputs, ANY)
    assert build.shape(flat) == (12,)
    assert result_of(build.finish(flat)).tolist() == (-ROWS).ravel().tolist()
