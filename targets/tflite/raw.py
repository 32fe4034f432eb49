"""Serves any TFLite file through Run."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np

from targets.executor import Capabilities, Executor, LoadOptions
from targets.runtimes.litert.kernels import Kernels
from targets.runtimes.litert.select_kernels import start
from targets.runtimes.litert.session import RUNTIME_ERRORS
from targets.tensors import InputSpec, Tensor, made_up
from targets.tflite.entry_points import EntryPoints
from targets.tflite.format.model_file import ModelFile

_FREE_SIZES = (1, 32)
"""Tried in turn for a resizable axis. A convolution needs more than one row."""
_GUARD_PROBES = 6
_UNKNOWN_OPERATOR_SIGNS = ("custom op", "Select TensorFlow op")


@dataclass(frozen=True)
class _Tried:
    entry_points: EntryPoints
    example: tuple[list[Tensor], list[Tensor]] | None
    """Inputs on which the main graph ran, and its outputs."""


class RawModelExecutor(Executor):
    name = "RawModelExecutor"

    def __init__(self, model: ModelFile, options: LoadOptions, why_only_run: str) -> None:
        self._tried, kernels, notes = start(
            lambda kernels: _try_out(model.path, kernels),
            model.size,
            options,
            _probe,
            is_stateful=model.is_stateful,
        )
        entry_points = self._tried.entry_points
        notes.append(why_only_run)
        if entry_points.signatures:
            notes.append(f"Signatures: {', '.join(entry_points.signatures)}.")
        if self._tried.example is None:
            notes.append("It fails on made-up inputs, so it has not been seen to run.")
        self.delegate, self.num_threads, self.notes = kernels.delegate, kernels.num_threads, notes

    @property
    def capabilities(self) -> Capabilities:
        return {"run": self.run}

    def run(self, inputs: Sequence[Tensor], signature: str | None = None) -> list[Tensor]:
        return self._tried.entry_points.answer(inputs, signature)

    def probe_inputs(self) -> list[Tensor] | None:
        if self._tried.example is None:
            return None
        inputs, outputs = self._tried.example
        # A sound graph may mask with infinities. NaN for every input is what damage looks like.
        floats = [each.array for each in outputs if each.array.dtype.kind == "f"]
        return None if any(np.isinf(array).any() for array in floats) else inputs


class AlsoRunsTensors(Executor):
    """For text executors: Run on the delivered graph, which is opened only if someone calls."""

    _graph_path: Path
    _is_stateful: bool

    def run(self, inputs: Sequence[Tensor], signature: str | None = None) -> list[Tensor]:
        return self._entry_points.answer(inputs, signature)

    @cached_property
    def _entry_points(self) -> EntryPoints:
        delegate = "none" if self.delegate == "none" else "xnnpack"
        kernels = Kernels(delegate, self.num_threads, afresh=self._is_stateful)
        return EntryPoints(self._graph_path, kernels)


def _try_out(model: Path, kernels: Kernels) -> _Tried:
    entry_points = EntryPoints(model, kernels)
    specs = entry_points.inputs(None)
    example, failures = None, []
    for inputs in _examples(specs):
        try:
            example = inputs, entry_points.run(inputs, None)
        except RUNTIME_ERRORS as error:
            if any(sign in str(error) for sign in _UNKNOWN_OPERATOR_SIGNS):
                raise
            failures.append(error)
        else:
            if not any(np.isnan(t.array).any() for t in example[1] if t.array.dtype.kind == "f"):
                break
    if example is None:
        if not kernels.is_plain or not _inputs_may_be_at_fault(specs, failures[0]):
            raise failures[0]
        if kernels.delegate != "none" and _try_out(model, Kernels("none")).example:
            raise failures[0]
    return _Tried(entry_points, example)


def _examples(specs: Sequence[InputSpec]) -> Iterator[list[Tensor]]:
    """Varied values come first, since zeros would hide wrong weights from the guard."""
    for free_size in _FREE_SIZES:
        varied = made_up(specs, free_size=free_size)
        yield varied
        for fill in (np.ones_like, np.zeros_like):
            yield [Tensor(fill(tensor.array)) for tensor in varied]


def _inputs_may_be_at_fault(specs: Sequence[InputSpec], failure: Exception) -> bool:
    """Free sizes may depend on each other, and integers may be shapes or indices."""
    if any(-1 in (spec.shape or ()) for spec in specs):
        return True
    return "failed to invoke" in str(failure) and any(spec.dtype.kind != "f" for spec in specs)


def _probe(tried: _Tried) -> None:
    """Run every entry point on varied inputs, for the guard to compare."""
    entry_points = tried.entry_points
    for signature in (None, *entry_points.signatures):
        specs = entry_points.inputs(signature)
        for seed in range(1, _GUARD_PROBES + 1):
            inputs = made_up(specs, seed=seed, free_size=_FREE_SIZES[seed % len(_FREE_SIZES)])
            with suppress(*RUNTIME_ERRORS):  # Such a call would go to the built-in kernels.
                entry_points.run(inputs, signature)
