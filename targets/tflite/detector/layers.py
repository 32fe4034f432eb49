"""FULLY_CONNECTED, to the last bit as each runtime computes it.

An int8 layer rounds its inputs, so one wrong bit in the layer before can move a score by 0.01.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float32]

_EXACT_IN_FLOAT32 = 1 << 24


@dataclass(frozen=True)
class Layer:
    weights: NDArray[Any]
    """Outputs by inputs."""
    bias: Floats
    limits: tuple[float, float]
    """The activation's."""

    def __call__(self, inputs: Floats) -> Floats:
        return _clamp(self._affine(inputs), *self.limits)

    def _affine(self, inputs: Floats) -> Floats:
        return np.asarray(inputs @ self.weights.T + self.bias)


@dataclass(frozen=True)
class Int8Layer(Layer):
    """As TFLite's own kernel, which Chrome runs."""

    scales: Floats
    """One, or one for each output."""
    is_asymmetric: bool

    @cached_property
    def _matrix(self) -> NDArray[Any]:
        """BLAS has no integers, but floats hold their sums exactly, in whatever order."""
        fits = 255 * 128 * self.weights.shape[1] < _EXACT_IN_FLOAT32
        return self.weights.T.astype(np.float32 if fits else np.float64)

    def _products(self, integers: Floats) -> Floats:
        return np.asarray(integers @ self._matrix, np.float32)

    def _affine(self, inputs: Floats) -> Floats:
        integers, steps = (_asymmetric if self.is_asymmetric else _symmetric)(inputs)
        outputs = self._products(integers)
        outputs *= steps * self.scales
        outputs += self.bias
        return outputs


class XnnpackInt8Layer(Int8Layer):
    """As XNNPACK, which MediaPipe runs. Its inputs are always asymmetric."""

    def _affine(self, inputs: Floats) -> Floats:
        least, greatest = _extent(inputs)
        scale = 255 / np.where(least == greatest, 255, greatest - least)
        low, high = least * scale, greatest * scale
        zero = np.rint(np.where((low - 128) + (high + 127) > 0, -128 - low, 127 - high))
        integers = _clamp(np.rint(inputs * scale) + zero, -128, 127) - zero
        outputs = self._products(integers) * (1 / scale)
        # A fused multiply-add, which rounds only once.
        return np.asarray(outputs.astype(np.float64) * self.scales + self.bias, np.float32)


def _asymmetric(inputs: Floats) -> tuple[Floats, Floats]:
    """Each row as int8 less its zero point, and the size of its steps."""
    least, greatest = (each.astype(np.float64) for each in _extent(inputs))
    step = np.where(least == greatest, 255, greatest - least) / 255
    low, high = least / step, greatest / step
    zero = round_half_away(np.where(128 - low < 127 + high, -128 - low, 127 - high))
    zero, steps = zero.astype(np.float32), step.astype(np.float32)
    return _clamp(round_half_away(inputs * (1 / steps) + zero), -128, 127) - zero, steps


def _symmetric(inputs: Floats) -> tuple[Floats, Floats]:
    span = np.abs(inputs).max(axis=1, keepdims=True)
    span[span == 0] = 127
    return _clamp(round_half_away(inputs * (127 / span)), -127, 127), span / 127


def _extent(inputs: Floats) -> tuple[Floats, Floats]:
    """Of each row, taking in zero."""
    least = np.minimum.reduce(inputs, 1, keepdims=True, initial=0)
    return least, np.maximum.reduce(inputs, 1, keepdims=True, initial=0)


def round_half_away(values: Any) -> Any:
    # Adding a whole half would round up the float just under it.
    under_half = np.nextafter(0.5, 0, dtype=values.dtype)
    return np.trunc(values + np.copysign(under_half, values))


def _clamp(values: Floats, least: float, greatest: float) -> Floats:
    np.maximum(values, least, out=values)
    return np.asarray(np.minimum(values, greatest, out=values))
