"""Recurrent layers, and the decoding of a tagger's scores."""

from collections.abc import Callable

import numpy as np

from targets.paddle.lowering.rules import Node, lowers
from targets.paddle.program import Unsupported
from targets.runtimes.onnx.builder import FLOAT, INT64, Value

# Where each of ONNX's gates lies among Paddle's.
_GATE_ORDERS = {"LSTM": [0, 3, 1, 2], "GRU": [1, 0, 2]}

_Step = Callable[[Value, Value], list[Value]]

_GATE_FUNCTIONS = {"sigmoid": "Sigmoid", "tanh": "Tanh", "relu": "Relu"}


@lowers("rnn")
def rnn(node: Node) -> dict[str, list[Value]]:
    """Paddle 2's stacked LSTM and GRU over padded batches, as in PaddleOCR's CRNN recognisers."""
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
        x = graph.reshape(node.emit("Transpose", output, perm=[0, 2, 1, 3]), 0, 0, -1)
        finals.append(states)
    by_kind = zip(*finals, strict=True)
    return {"Out": [x], "State": [node.emit("Concat", *states, axis=0) for states in by_kind]}


@lowers("gru")
def gru(node: Node) -> Value:
    """Its input is already projected: an update, a reset and a candidate part in each row."""
    weight = node.weight("Weight")
    size = len(weight)
    # Two matrices lie one after the other: [size, 2 * size] for the gates, then [size, size].
    gates, candidate = np.split(weight.reshape(-1), [2 * size * size])
    recurrent = np.hstack([gates.reshape(size, 2 * size), candidate.reshape(size, size)])
    if (bias := node.bias()) is None:
        bias = np.zeros(3 * size, FLOAT)

    # ONNX's update gate keeps the old state, as origin_mode does. Otherwise Paddle's admits the
    # new one, and 1 - sigmoid(x) is sigmoid(-x).
    signs = np.ones(3 * size, FLOAT)
    signs[:size] = 1 if node.get("origin_mode", False) else -1
    node.choice("gate_activation", "sigmoid")
    activation = _GATE_FUNCTIONS[node.choice("activation", "tanh", *_GATE_FUNCTIONS)]
    direction = "reverse" if node.get("is_reverse", False) else "forward"

    def run(rows: Value) -> Value:
        states = node.emit(
            "GRU",
            node.graph.unsqueeze(rows, [1]),
            np.diag(signs)[None],
            (recurrent * signs).T[None],
            np.concatenate([bias * signs, np.zeros_like(bias)])[None],
            hidden_size=size,
            direction=direction,
            activations=["Sigmoid", activation],
        )
        return node.graph.reshape(states, -1, size)

    return _for_each_sequence(node, "Input", run, FLOAT)


@lowers("crf_decoding")
def crf_decoding(node: Node) -> Value:
    """Viterbi's algorithm."""
    graph, emit, weight = node.graph, node.emit, node.weight("Transition")
    first, last, transitions = graph.constant(weight[0]), graph.constant(weight[1]), weight[2:]

    def forward(arriving: Value, emission: Value) -> list[Value]:
        scores = emit("Add", arriving, emission)
        onward = emit("Add", graph.unsqueeze(scores, [1]), transitions)
        return [emit("ReduceMax", onward, axes=[0], keepdims=False, rank=1), scores]

    def backward(leaving: Value, scores: Value) -> list[Value]:
        tag = emit("ArgMax", emit("Add", scores, leaving), keepdims=False, rank=0, dtype=INT64)
        return [emit("Gather", transitions.T, tag, rank=1, dtype=FLOAT), tag]

    def scan(step: _Step, state: Value, rows: Value, into: Value, *, backwards: bool) -> Value:
        """`step` takes the state and a row, and gives the next state and a row of `into`."""
        graph.emit_into(
            [graph.new_value(FLOAT, 1), into],
            "Scan",
            state,
            rows,
            body=graph.body([state, state], step),
            num_scan_inputs=1,
            scan_input_directions=[int(backwards)],
            scan_output_directions=[int(backwards)],
        )
        return into

    def decode(emissions: Value) -> Value:
        scores = scan(forward, first, emissions, graph.new_value(FLOAT, 2), backwards=False)
        tags = scan(backward, last, scores, graph.new_value(INT64, 1), backwards=True)
        return graph.unsqueeze(tags, [1])

    return _for_each_sequence(node, "Emission", decode, INT64)


def _for_each_sequence(
    node: Node, slot: str, compute: Callable[[Value], Value], dtype: np.dtype[np.generic]
) -> Value:
    """A lod divides the rows. One sequence at a time, so none is padded or depends on another."""
    rows = node.input(slot)
    sequences = node.emit("SplitToSequence", rows, node.sequence_lengths(slot))
    body = node.graph.body([rows], lambda sequence: [compute(sequence)])
    results = node.emit("SequenceMap", sequences, body=body)
    return node.emit("ConcatFromSequence", results, axis=0, dtype=dtype)
