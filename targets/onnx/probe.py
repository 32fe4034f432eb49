"""Inputs on which to try a graph of which nothing is known but its signature."""

import math
from collections.abc import Sequence

import numpy as np

from targets.errors import InvalidInput
from targets.executor import TensorRunner
from targets.tensors import InputSpec, Tensor

_FREE_SIZE = 32  # Image networks commonly halve their input five times.
_MOST_VALUES = 1 << 22


def probe_for(runner: TensorRunner, specs: Sequence[InputSpec]) -> list[Tensor] | None:
    """None if no safe guess exists, or if the guess does not suit the graph, which is no fault."""
    inputs = []
    for spec in specs:
        if spec.shape is None or spec.dtype.kind != "f":
            return None
        shape = [n if n >= 0 else _FREE_SIZE if axis else 1 for axis, n in enumerate(spec.shape)]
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
