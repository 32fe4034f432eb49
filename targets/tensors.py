"""The tensors of Run, and how a caller's are matched to a model's inputs."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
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
        are_strings = array.dtype.kind == self.dtype.kind == "S"  # Of any width.
        if array.dtype != self.dtype and not are_strings:
            return False
        return self.shape is None or (
            len(self.shape) == array.ndim
            and all(want in (-1, size) for want, size in zip(self.shape, array.shape, strict=True))
        )


@dataclass(frozen=True)
class GraphSpec:
    """What it takes to build another call on a model's Run."""

    inputs: Sequence[InputSpec]
    quantised: Mapping[str, tuple[float, int]] = field(default_factory=dict)
    """The scale and zero point of inputs and outputs, by name."""
    labels: Sequence[str] | None = None
    """Of its classes, where its own files name them."""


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


def made_up(specs: Sequence[InputSpec], *, seed: int = 0, free_size: int = 1) -> list[Tensor]:
    """Varied inputs that few models choke on: floats between 0 and 1, and integers 0 or 1.

    Eight-bit integers are taken for quantised values, and span their range.
    """
    random = np.random.default_rng(seed)

    def values(spec: InputSpec) -> NDArray[Any]:
        shape = [free_size if size < 0 else size for size in spec.shape or ()]
        if spec.dtype.kind == "S":
            return np.full(shape, b"text")
        if spec.dtype.kind in "fc":
            return random.uniform(0.1, 0.9, shape).astype(spec.dtype)
        is_quantised = spec.dtype.kind in "iu" and spec.dtype.itemsize == 1
        return random.integers(0, 256 if is_quantised else 2, shape).astype(spec.dtype)

    return [Tensor(values(spec)) for spec in specs]
