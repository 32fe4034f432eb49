"""Runs one TFLite graph with LiteRT."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, TypeVar

import ai_edge_litert
import numpy as np
from ai_edge_litert.interpreter import Interpreter, OpResolverType
from numpy.typing import NDArray

from targets.errors import InvalidModel
from targets.executor import LoadOptions

T = TypeVar("T")

RUNTIME_VERSION: str = ai_edge_litert.__version__
RUNTIME_ERRORS = (RuntimeError, ValueError)
"""What LiteRT raises for a graph that it cannot load or run."""

# Below this size, waking a thread pool for each operator costs more than it saves.
_LARGE_MODEL_BYTES = 16 << 20
_MOST_CHOSEN_THREADS = 4


@dataclass(frozen=True)
class Kernels:
    """How graphs are executed."""

    delegate: str = "xnnpack"
    num_threads: int = 1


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


class Session:
    """A graph, ready to run. Every method may raise one of RUNTIME_ERRORS."""

    def __init__(self, model: Path | bytes, kernels: Kernels) -> None:
        self._interpreter = Interpreter(
            model_path=str(model) if isinstance(model, Path) else None,
            model_content=model if isinstance(model, bytes) else None,
            num_threads=kernels.num_threads,
            experimental_op_resolver_type=(
                OpResolverType.AUTO
                if kernels.delegate == "xnnpack"
                else OpResolverType.BUILTIN_WITHOUT_DEFAULT_DELEGATES
            ),
        )
        self.inputs = [_spec(each) for each in self._interpreter.get_input_details()]
        self.outputs = [_spec(each) for each in self._interpreter.get_output_details()]
        self._shapes: list[tuple[int, ...]] = []

    def run(self, arrays: Sequence[NDArray[Any]]) -> None:
        """Run on one array per input, resizing the graph to them if need be."""
        shapes = [array.shape for array in arrays]
        if shapes != self._shapes:
            self._allocate(shapes)
        for spec, array in zip(self.inputs, arrays, strict=True):
            self._interpreter.set_tensor(spec.index, array)
        self._interpreter.invoke()

    def read(self, output: TensorSpec) -> NDArray[Any]:
        """A copy of an output of the last run."""
        array: NDArray[Any] = self._interpreter.get_tensor(output.index)
        return array

    def tensor_shapes(self) -> dict[int, tuple[int, ...]]:
        """Every tensor's shape in the last run. Only built-in kernels keep them all up to date."""
        specs = map(_spec, self._interpreter.get_tensor_details())
        return {spec.index: spec.shape for spec in specs}

    def _allocate(self, shapes: list[tuple[int, ...]]) -> None:
        self._shapes = []
        for spec, shape in zip(self.inputs, shapes, strict=True):
            if -1 in spec.signature or shape != spec.shape:
                self._interpreter.resize_tensor_input(spec.index, shape)
        self._interpreter.allocate_tensors()
        self._shapes = shapes


def start(
    try_out: Callable[[Kernels], T], model_bytes: int, options: LoadOptions
) -> tuple[T, Kernels, list[str]]:
    """Find kernels on which `try_out` succeeds. Returns its result, them, and notes for status.

    `try_out` should load the model and run it, since some graphs fail only when they are run.
    """
    kernels, notes = _preferred_kernels(model_bytes, options)
    if kernels.delegate == "xnnpack":
        try:
            return try_out(kernels), kernels, notes
        except RUNTIME_ERRORS as error:
            notes.append(f"XNNPACK rejected the model ({reason(error)}); built-in kernels serve.")
            kernels = replace(kernels, delegate="none")
    try:
        return try_out(kernels), kernels, notes
    except RUNTIME_ERRORS as error:
        raise InvalidModel(
            f"LiteRT cannot run it ({reason(error)}). If the copy is truncated or damaged, copy it "
            "again; otherwise convert the model again, with built-in operators only."
        ) from error


def reason(error: Exception) -> str:
    """LiteRT's message, on one line."""
    return " ".join(str(error).split())[:300].rstrip(".")


def _preferred_kernels(model_bytes: int, options: LoadOptions) -> tuple[Kernels, list[str]]:
    notes = []
    if options.delegate not in ("auto", "xnnpack", "none"):
        notes.append(f"Delegate {options.delegate} is not available yet; the default serves.")
    if options.precision != "exact":
        notes.append(f"Precision {options.precision} is not available yet; exact serves.")
    threads = options.num_threads
    if threads is None:
        is_large = model_bytes >= _LARGE_MODEL_BYTES
        threads = min(_MOST_CHOSEN_THREADS, options.usable_cpus) if is_large else 1
    return Kernels("none" if options.delegate == "none" else "xnnpack", max(1, threads)), notes


def _spec(details: dict[str, Any]) -> TensorSpec:
    scale, zero_point = details["quantization"]
    return TensorSpec(
        index=details["index"],
        name=details["name"],
        dtype=np.dtype(details["dtype"]),
        shape=tuple(details["shape"].tolist()),
        signature=tuple(details["shape_signature"].tolist()),
        scale=scale,
        zero_point=zero_point,
    )
