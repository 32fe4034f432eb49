"""Inputs on which to try a graph of which nothing is known but its signature."""

import math
from collections.abc import Sequence

import numpy as np

from targets.errors import InvalidInput
from targets.executor import TensorRunner
from targets.tensors import InputSpec, Tensor

_MOST_VALUES = 1 << 22


def probe_for(runner: TensorRunner, specs: Sequence[InputSpec]) -> list[Tensor] | None:
    """None if no safe guess exists, or if the guess does not suit the graph, which is no fault."""
    inputs = []
    for spec in specs:
        # Only the batch size is guessed. An image that is too small can crash the runtime.
        if spec.shape is None or -1 in spec.shape[1:] or spec.dtype.kind != "f":
            return None
        shape = [1 if size < 0 else size for size in spec.shape]
        if math.prod(shape) > _MOST_VALUES:
            return None
        # Positive, varied and below one, which suits logarithms, divisions and normalisations.
        values = np.linspace(0.25, 0.75, math.prod(shape), dtype=spec.dtype)
        inputs.append(Tensor(values.reshape(shape), spec.name))
    try:
        runner.run(inputs)
    except InvalidInput:
        return None
    return inputs
