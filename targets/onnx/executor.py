"""Serves any ONNX graph through Run."""

import math
from collections.abc import Iterator, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from targets.errors import InvalidInput, InvalidModel
from targets.executor import Capabilities, Executor, LoadOptions
from targets.runtimes.onnx.session import DTYPES, OnnxSession
from targets.tensors import GraphSpec, InputSpec, Tensor, made_up, match_inputs

# scikit-learn's converter gives a classifier's probabilities as one such map for each row.
_SCORE_MAPS = ("seq(map(int64,tensor(float)))", "seq(map(string,tensor(float)))")
_MOST_PROBE_VALUES = 1 << 22


class OnnxModelExecutor(Executor):
    name = "OnnxModelExecutor"
    _subject = "An ONNX model"

    def __init__(self, graph: Path | bytes | OnnxSession, options: LoadOptions) -> None:
        self._session = graph if isinstance(graph, OnnxSession) else OnnxSession(graph, options)
        self._specs = self._probe_specs = self._session.inputs
        self.num_threads = self._session.num_threads
        types = self._session.output_types
        self._outputs = [name for name in types if _can_be_sent(types[name])]
        if not self._outputs:
            raise InvalidModel(
                "none of its outputs is a tensor of numbers or strings. "
                "Export it without its last steps."
            )
        self.notes = [
            f"The output {name} is left out, since Run cannot carry a {types[name]}."
            for name in types
            if name not in self._outputs
        ]

    @property
    def capabilities(self) -> Capabilities:
        return {"run": self.run}

    @cached_property
    def graph(self) -> GraphSpec | None:  # type: ignore[override]
        return GraphSpec(self._specs)

    def run(self, inputs: Sequence[Tensor], signature: str | None = None) -> list[Tensor]:
        if signature:
            raise InvalidInput(f"{self._subject} has no signatures. Leave the signature out.")
        return self._run_matched(match_inputs(inputs, self._specs))

    def probe_inputs(self) -> list[Tensor] | None:
        """None if no safe guess exists, or if it does not suit the graph, which is no fault."""
        if not all(map(_is_safe_to_guess, self._probe_specs)):
            return None
        inputs = made_up(self._probe_specs)
        try:
            self.run(inputs)
        except InvalidInput:
            return None
        return inputs

    def _run_matched(self, inputs: Sequence[Tensor]) -> list[Tensor]:
        matched = zip(self._specs, inputs, strict=True)
        arrays = {spec.name: _for_the_runtime(spec.name, t.array) for spec, t in matched}
        values = self._session.run(arrays, self._outputs)
        return [
            tensor
            for name, value in zip(self._outputs, values, strict=True)
            for tensor in self._tensors(name, value)
        ]

    def _tensors(self, name: str, value: Any) -> Iterator[Tensor]:
        if self._session.output_types[name] in _SCORE_MAPS:
            rows = [[row[label] for label in sorted(row)] for row in value]
            yield Tensor(np.array(rows, np.float32), name)
        elif isinstance(value, list):
            for index, item in enumerate(value):
                yield Tensor(_for_the_caller(item), f"{name}.{index}")
        else:
            yield Tensor(_for_the_caller(value), name)


def _is_safe_to_guess(spec: InputSpec) -> bool:
    """Only the batch size is guessed. An image that is too small can crash the runtime."""
    if spec.shape is None or -1 in spec.shape[1:] or spec.dtype.kind != "f":
        return False
    return math.prod(max(size, 1) for size in spec.shape) <= _MOST_PROBE_VALUES


def _for_the_runtime(name: str, array: NDArray[Any]) -> NDArray[Any]:
    """Strings go as Python's. Given fixed-width bytes, the runtime reads past a full one's end."""
    if array.dtype.kind != "S":
        return array
    try:
        return np.array([item.decode() for item in array.flat], object).reshape(array.shape)
    except UnicodeDecodeError:
        raise InvalidInput(f"The input {name} is not UTF-8, as ONNX's strings must be.") from None


def _for_the_caller(array: NDArray[Any]) -> NDArray[Any]:
    if array.dtype.kind != "O":
        return array
    return np.array([item.encode() for item in array.flat], bytes).reshape(array.shape)


def _can_be_sent(onnx_type: str) -> bool:
    item_type = onnx_type[4:-1] if onnx_type.startswith("seq(") else onnx_type
    return item_type in DTYPES or onnx_type in _SCORE_MAPS
