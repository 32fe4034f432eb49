"""The functions that a model's answer may pass through, as sentence-transformers names them."""

import math
from collections.abc import Callable

import numpy as np

from targets.checkpoint.files import Settings
from targets.checkpoint.weights import Floats

_erf = np.vectorize(math.erf, otypes=[np.float32])


def _sigmoid(x: Floats) -> Floats:
    scores: Floats = np.exp(-np.logaddexp(np.float32(0), -x))
    return scores


def _softmax(x: Floats) -> Floats:
    powers = np.exp(x - x.max(axis=-1, keepdims=True))
    scores: Floats = powers / powers.sum(axis=-1, keepdims=True)
    return scores


ACTIVATIONS: dict[str, Callable[[Floats], Floats]] = {
    "identity": lambda x: x,
    "sigmoid": _sigmoid,
    "softmax": _softmax,
    "tanh": np.tanh,
    "relu": lambda x: np.maximum(x, 0),
    "gelu": lambda x: x * (1 + _erf(x / math.sqrt(2))) / 2,
    "silu": lambda x: x * _sigmoid(x),
}


def read_activation(settings: Settings, key: str) -> str | None:
    """Given as a class of torch. Any other class is the model's own code."""
    if not (path := settings.text(key)):
        return None
    name = path.rpartition(".")[2].lower()
    if not path.startswith("torch.") or name not in ACTIVATIONS:
        raise settings.unsupported(key)
    return name
