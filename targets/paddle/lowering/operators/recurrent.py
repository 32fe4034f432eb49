"""Paddle 2's stacked LSTM and GRU over padded batches, as in PaddleOCR's CRNN recognisers."""

import numpy as np

from targets.paddle.lowering.node import Node
from targets.paddle.lowering.registry import lowers
from targets.paddle.program import Unsupported
from targets.runtimes.onnx.builder import FLOAT, Value

# Where each of ONNX's gates lies among Paddle's.
_GATE_ORDERS = {"LSTM": [0, 3, 1, 2], "GRU": [1, 0, 2]}


@lowers("rnn")
def rnn(node: Node) -> dict[str, list[Value]]:
    graph, x, mode = node.graph, node.input("Input"), node.choice("mode", *_GATE_ORDERS)
    layers, directions = node.get("num_layers", 1), 2 if node.get("is_bidirec", False) else 1
    hidden_size = node.get("hidden_size", 0)
    node.ignore("input_size", "dropout_prob")
    lengths, initial = node.optional("SequenceLength"), node.inputs("PreState")
    lengths = lengths and graph.cast(lengths, np.int32)

    # All the matrices come before all the biases. Each cell has one for the input and one for
    # the state.
    stored = [value.constant for value in node.inputs("WeightList") if value.constant is not None]
    if len(stored) != 4 * layers * directions:
        raise Unsupported("rnn with computed or missing weights")
    order = _GATE_ORDERS[mode]
    weights = [np.concatenate([np.split(w, len(order))[gate] for gate in order]) for w in stored]
    matrices, biases = weights[: len(weights) // 2], weights[len(weights) // 2 :]

    finals = []
    for start in range(0, layers * directions, directions):
        cells = range(start, start + directions)
        output, *states = [graph.new_value(FLOAT, rank) for rank in (4, *[3] * len(initial))]
        graph.emit_into(
            [output, *states],
            mode,
            x,
            np.stack([matrices[2 * cell] for cell in cells]),
            np.stack([matrices[2 * cell + 1] for cell in cells]),
            np.stack([np.concatenate(biases[2 * cell : 2 * cell + 2]) for cell in cells]),
            lengths,
            *(node.emit("Slice", state, [cells.start], [cells.stop], [0]) for state in initial),
            hidden_size=hidden_size,
            direction="bidirectional" if directions == 2 else "forward",
            linear_before_reset=1 if mode == "GRU" else None,
        )
        x = graph.reshape(node.emit("Transpose", output, perm=[0, 2, 1, 3]), [0, 0, -1])
        finals.append(states)
    by_kind = zip(*finals, strict=True)
    return {"Out": [x], "State": [node.emit("Concat", *states, axis=0) for states in by_kind]}
