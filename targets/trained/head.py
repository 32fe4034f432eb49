"""A linear head, and its file. docs/evaluation.md#the-models-files describes the format."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save

from targets.errors import InvalidModel

Float = TypeVar("Float", np.float32, np.float64)

_FORMAT, _KEY = 1, "guide"
_SETTINGS = {"format", "labels", "scores", "max_tokens", "files"}


@dataclass(frozen=True)
class Head:
    labels: Sequence[str]
    weights: NDArray[np.float32]
    """A row for each label."""
    bias: NDArray[np.float32]
    independent: bool
    """Whether a text may have any number of the labels. If not, its scores add up to 1."""
    max_tokens: int | None = None
    """From the embedder's guide.toml."""
    files: Mapping[str, int] = field(default_factory=dict)
    """The CRC-32 of each of the embedder's files, since the weights suit no other vectors."""

    @property
    def activation(self) -> str:
        return "sigmoid" if self.independent else "softmax"

    def scores(self, vector: NDArray[np.float32]) -> NDArray[np.float32]:
        return activate(self.weights @ unit(vector) + self.bias, self.independent)

    def to_bytes(self) -> bytes:
        settings = {
            "format": _FORMAT,
            "labels": list(self.labels),
            "scores": self.activation,
            "max_tokens": self.max_tokens,
            "files": dict(self.files),
        }
        tensors = {"weight": np.ascontiguousarray(self.weights), "bias": self.bias.copy()}
        return save(tensors, {_KEY: json.dumps(settings)})


def unit(vectors: NDArray[Float]) -> NDArray[Float]:
    scaled: NDArray[Float] = vectors / np.linalg.norm(vectors, axis=-1, keepdims=True).clip(1e-12)
    return scaled


def activate(logits: NDArray[Float], independent: bool) -> NDArray[Float]:
    if independent:
        totals = np.logaddexp(0, logits)
    else:
        totals = np.logaddexp.reduce(logits, axis=-1, keepdims=True)
    scores: NDArray[Float] = np.exp(logits - totals)
    return scores


def read_head(path: Path) -> Head:
    """Raises InvalidModel."""
    try:
        with safe_open(path, "numpy") as file:  # It checks each size against the file's.
            settings = _checked(json.loads((file.metadata() or {}).get(_KEY, "")))
            kinds = {name: file.get_slice(name).get_dtype() for name in file.keys()}  # noqa: SIM118
            if kinds != {"weight": "F32", "bias": "F32"}:
                raise _damaged("it must hold a weight and a bias in float32")
            weights, bias = file.get_tensor("weight"), file.get_tensor("bias")
    except (SafetensorError, ValueError, RecursionError) as error:
        raise _damaged(str(error)[:200]) from None
    labels = settings["labels"]
    if (
        weights.ndim != 2
        or not weights.size
        or not weights.shape[:1] == bias.shape == (len(labels),)
    ):
        raise _damaged("its sizes do not fit its labels")
    if not (np.isfinite(weights).all() and np.isfinite(bias).all()):
        raise _damaged("its weights are not all finite")
    independent = settings["scores"] == "sigmoid"
    return Head(labels, weights, bias, independent, settings["max_tokens"], settings["files"])


def _checked(settings: Any) -> dict[str, Any]:
    match settings:
        case {"format": int(number)} if number > _FORMAT:
            raise InvalidModel("a later release of guide trained it. Upgrade, or train it again.")
        case {
            "format": 1,
            "labels": list(labels),
            "scores": "softmax" | "sigmoid",
            "max_tokens": None | int() as length,
            "files": dict(),
        } if (
            set(settings) == _SETTINGS
            and all(isinstance(label, str) for label in labels)
            and (length is None or 0 < length < 1 << 31)
        ):
            return {key: settings[key] for key in _SETTINGS}
    raise _damaged("its settings are not those of a head")


def _damaged(fault: str) -> InvalidModel:
    return InvalidModel(f"it is cut short or damaged ({fault}). Copy or train it again.")
