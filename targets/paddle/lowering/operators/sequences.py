"""Operators on rows that are divided into sequences by a lod, as in the LAC tagger."""

from collections.abc import Callable

import numpy as np

from targets.paddle.lowering.node import Node
from targets.paddle.lowering.registry import lowers
from targets.runtimes.onnx.builder import FLOAT, INT64, Value

_Step = Callable[[Value, Value], list[Value]]

_GATE_FUNCTIONS = {"sigmoid": "Sigmoid", "tanh": "Tanh", "relu": "Relu"}


@lowers("gru")
def gru(node: Node) -> Value:
    """Its input is already projected: an update, a reset and a candidate part in each row."""
    weight = node.weight("Weight")
    size = len(weight)
    # Two matrices lie one after the other: [size, 2 * size] for the gates, then [size, size].
    gates, candidate = np.split(weight.reshape(-1), [2 * size * size])
    recurrent = np.hstack([gates.reshape(size, 2 * size), candidate.reshape(size, size)])
    bias = node.weight("Bias").reshape(-1) if node.optional("Bias") else np.zeros(3 * size, FLOAT)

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
        return node.graph.reshape(states, [-1, size])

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
    """One at a time, so that none is padded to the longest or depends on another."""
    rows = node.input(slot)
    sequences = node.emit("SplitToSequence", rows, node.sequence_lengths(slot))
    body = node.graph.body([rows], lambda sequence: [compute(sequence)])
    results = node.emit("SequenceMap", sequences, body=body)
    return node.emit("ConcatFromSequence", results, axis=0, dtype=dtype)
