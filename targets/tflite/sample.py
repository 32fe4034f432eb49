"""A graph so simple that any working delegate runs it."""

import numpy as np

from targets.tflite.edit.graph import Graph, options


def sample_graph() -> bytes:
    """Doubles an image of floats."""
    graph = Graph.empty()
    image, doubled = (graph.add_tensor((1, 8, 8, 4), np.float32, name) for name in ("x", "y"))
    graph.add_operator("ADD", [image, image], [doubled], options("Add"))
    graph.subgraph.inputs, graph.subgraph.outputs = [image], [doubled]
    return graph.serialise()
