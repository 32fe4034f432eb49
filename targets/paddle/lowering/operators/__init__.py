"""The rules. To add an operator, write a function under `@lowers` in the module where it fits."""

from targets.paddle.lowering.operators import (  # noqa: F401 (Importing a rule registers it.)
    activations,
    arithmetic,
    convolution,
    int8,
    layers,
    resizing,
    sequences,
    shapes,
)
