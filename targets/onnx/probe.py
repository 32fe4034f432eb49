"""Inputs on which to try a graph of which nothing is known but its signature."""

import math
from collections.abc import Sequence

from targets.errors import InvalidInput
from targets.executor import Executor
from targets.tensors import InputSpec, Tensor, made_up

_MOST_VALUES = 1 << 22


def probe_for(runner: Executor, specs: Sequence[InputSpec]) -> list[Tensor] | None:
    """None if no safe guess exists, or if the guess does not suit the graph, which is no fault."""
    if not all(map(_is_safe_to_guess, specs)):
        return None
    inputs = made_up(specs)
    try:
        runner.capabilities["run"](inputs, None)
    except InvalidInput:
        return None
    return inputs


def _is_safe_to_guess(spec: InputSpec) -> bool:
    """Only the batch size is guessed. An image that is too small can crash the runtime."""
    if spec.shape is None or -1 in spec.shape[1:] or spec.dtype.kind != "f":
        return False
    return math.prod(max(size, 1) for size in spec.shape) <= _MOST_VALUES
