"""Runs TFLite graphs on LiteRT. These are the terms that its modules and their users share."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import ai_edge_litert
import numpy as np
from numpy.typing import NDArray

from targets.delegates import ON_THE_CPU

RUNTIME_VERSION: str = ai_edge_litert.__version__
RUNTIME_ERRORS = (RuntimeError, ValueError)
"""What LiteRT raises for a graph that it cannot load or run."""

Arrays = Sequence[NDArray[Any]]


@dataclass(frozen=True)
class TensorSpec:
    """An input or output."""

    index: int
    name: str
    dtype: np.dtype[Any]
    shape: tuple[int, ...]
    signature: tuple[int, ...]
    """The shape, with -1 where it can be resized."""
    scale: float
    """Zero unless the tensor is quantised."""
    zero_point: int

    def describe(self) -> str:
        return f"{self.dtype.name} {list(self.signature)}"


@dataclass(frozen=True)
class Kernels:
    """How graphs are executed."""

    delegate: str = "xnnpack"
    num_threads: int = 1
    fp16: bool = False
    weight_cache: Path | None = None
    """The model's prepared folder, if XNNPACK maps the packed weights of graph files from there."""
    library: str | None = None
    library_options: tuple[tuple[str, str], ...] = ()
    afresh: bool = False
    """Whether the graph is opened again for every run. LiteRT cannot reset every kind of state."""

    @property
    def is_plain(self) -> bool:
        """Plain kernels are what the others must agree with."""
        return self.delegate in ON_THE_CPU and not self.fp16 and not self.weight_cache

    @property
    def has_own_operators(self) -> bool:
        """Whether graphs are compiled for it ahead of time, into operators that only it knows."""
        return self.delegate in ("external", "npu")

    def __str__(self) -> str:
        if self.weight_cache:
            return "XNNPACK's weight cache"
        name = "XNNPACK" if self.delegate == "xnnpack" else f"Delegate {self.delegate}"
        return f"{name} in fp16" if self.fp16 else name


def reason(error: Exception) -> str:
    """LiteRT's message, on one line."""
    return " ".join(str(error).split())[:300].rstrip(".")
