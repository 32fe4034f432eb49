"""The rules. To add an operator, write a function under `@lowers` in the module where it fits."""

from targets.paddle.lowering.operators import (
    activations,
    arithmetic,
    convolution,
    creation,
    int8,
    layers,
    pooling,
    recurrent,
    resizing,
    sequences,
    shapes,
)

__all__ = [
    "activations",
    "arithmetic",
    "convolution",
    "creation",
    "int8",
    "layers",
    "pooling",
    "recurrent",
    "resizing",
    "sequences",
    "shapes",
]
