"""The rules. To add an operator, write a function under `@lowers` in the module where it fits."""

from targets.paddle.lowering.operators import (  # noqa: F401 (Importing a rule registers it.)
    convolution,
    elementwise,
    int8,
    layers,
    resizing,
    sequences,
    shapes,
)
