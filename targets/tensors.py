"""The tensors of Run, and how a caller's are matched to a model's inputs."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from targets.errors import InvalidInput


@dataclass(frozen=True, slots=True)
class Tensor:
    array: NDArray[Any]
    name: str | None = None
    lod: Sequence[Sequence[int]] | None = None
    """Paddle's sequence offsets."""


@dataclass(frozen=True, slots=True)
class InputSpec:
    name: str
    dtype: np.dtype[Any]
    shape: tuple[int, ...] | None
    """With -1 where any size will do. None if any rank will."""

    def __str__(self) -> str:
        shape = "of any shape" if self.shape is None else list(self.shape)
        return f"{self.name} ({self.dtype.name} {shape})"

    def accepts(self, array: NDArray[Any]) -> bool:
        if array.dtype != self.dtype:
            return False
        return self.shape is None or (
            len(self.shape) == array.ndim
            and all(want in (-1, size) for want, size in zip(self.shape, array.shape, strict=True))
        )


def match_inputs(given: Sequence[Tensor], specs: Sequence[InputSpec]) -> list[Tensor]:
    """The tensors in the order of `specs`: by name when named, else by position."""
    names = [spec.name for spec in specs]

    def mismatch(fault: str) -> InvalidInput:
        expected = ", ".join(map(str, specs)) or "no inputs"
        return InvalidInput(f"{fault}. The model takes {expected}.")

    if len(given) != len(specs):
        raise mismatch(f"Expected {len(specs)} inputs but got {len(given)}")
    matched: dict[int, Tensor] = {}
    for position, tensor in enumerate(given):
        if tensor.name and tensor.name not in names:
            raise mismatch(f"There is no input named {tensor.name[:100]!r}")
        index = names.index(tensor.name) if tensor.name else position
        if index in matched:
            raise mismatch(f"The input {names[index]} is given twice")
        if not specs[index].accepts(tensor.array):
            array = tensor.array
            raise mismatch(f"The input {names[index]} is {array.dtype.name} {list(array.shape)}")
        matched[index] = tensor
    return [matched[index] for index in range(len(specs))]
