"""Small programs with the operators and attributes that no recorded single-operator case has."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from targets.paddle.program import KERNEL_ATTRIBUTE, Operator, Program, Variable

_IMAGE, _MATRIX = (2, 2, 1, 1), (2, 2)


def optimised_programs() -> Iterator[Program]:
    """With Paddle-Lite's int8 kernels, quantised weights and fused activations."""
    quantise = _step("calib", {"Input": "x"}, "q", "fp32_to_int8", scale=0.5)
    restore = _step("calib", {"Input": "r"}, "y", "int8_to_fp32", scale=0.5)
    scales: dict[str, Any] = {"weight_scale": [0.5, 0.25], "input_scale": 0.5, "output_scale": 0.5}
    packed: dict[str, Any] = {"quantize_weight_bits": 8, "w_quant_scale": [0.5, 0.25]}
    layers: list[tuple[str, str, tuple[int, ...], dict[str, Any]]] = [
        ("conv2d", "Filter", _IMAGE, packed | {"with_act": True, "act_type": "hard_swish"}),
        ("fc", "W", _MATRIX, packed | {"activation_type": "relu6", "alpha": 6.0}),
    ]
    for kind, slot, shape, fused in layers:
        inputs, weights = {slot: "w", "Bias": "b"}, {"w": np.ones(shape, np.int8), "b": _ones(2)}
        exact = _step(kind, {"Input": "q"} | inputs, "r", "int8_out", **scales)
        yield _program(shape, [quantise, exact, restore], **weights)
        yield _program(shape, [_step(kind, {"Input": "x"} | inputs, **fused)], **weights)


def unrecorded_programs() -> Iterator[Program]:
    statistics = dict.fromkeys(("Scale", "Bias", "Mean", "Variance"), "b")
    for step in (
        _step("batch_norm", {"X": "x"} | statistics, epsilon=0.5),
        _step("fusion_elementwise_add_activation", {"X": "x", "Y": "b"}, axis=1, act_type="relu"),
        _step("assign_value", {}, fp32_values=[1.0, 2.0], shape=[1, 2], dtype=5),
        _step("io_copy", {"Input": "x"}, process_type=0),
        _step("shape", {"Input": "x"}),
    ):
        yield _program(_IMAGE, [step], b=_ones(2))
    for mode, gates, states in (("GRU", 3, "h"), ("LSTM", 4, "h h")):
        inputs = {"Input": "x", "PreState": states, "WeightList": "w w b b"}
        step = _step("rnn", inputs, mode=mode, hidden_size=2, num_layers=1, is_bidirec=False)
        weights = {"w": _ones(2 * gates, 2), "b": _ones(2 * gates), "h": _ones(1, 1, 2)}
        yield _program((3, 1, 2), [step], **weights)


def _ones(*shape: int) -> Any:
    return np.ones(shape, np.float32)


def _step(
    kind: str, inputs: dict[str, str], output: str = "y", int8_alias: str = "", **attributes: Any
) -> Operator:
    """Each slot's variables lie between spaces."""
    if int8_alias:
        attributes[KERNEL_ATTRIBUTE] = f"{kind}/{int8_alias}/4/2/1"
    slots = {slot: names.split() for slot, names in inputs.items()}
    return Operator(kind, slots, {"Out": [output]}, attributes)


def _program(shape: tuple[int, ...], steps: list[Operator], **weights: Any) -> Program:
    """From x, of this shape, to y."""
    operators = [_step("feed", {}, "x", col=0), *steps, _step("fetch", {"X": "y"}, "fetch", col=0)]
    return Program("made up", operators, {"x": Variable(np.dtype(np.float32), shape)}, weights)
