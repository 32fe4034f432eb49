"""An embedding network: sums of table rows, side by side, and then dense layers."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float32]
Integers = NDArray[np.integer[Any]]

_ZERO_POINT = 128


@dataclass(frozen=True)
class Table:
    values: NDArray[np.uint8] | Floats
    """Rows by width."""
    scales: NDArray[np.uint16] | None = None
    """For quantised values, a column of bfloat16: the top halves of float32s."""

    @property
    def rows(self) -> int:
        return len(self.values)

    @property
    def width(self) -> int:
        return int(self.values.shape[1])

    def weighted_sums(self, ids: Integers, weights: Floats | NDArray[np.bool_]) -> Floats:
        """Sum the rows named along the last axis. Only those rows are read."""
        rows = _take_rows(self.values, ids)
        factors = weights[..., None, :]
        if self.scales is not None:
            rows ^= _ZERO_POINT  # Read as signed, each byte is now 128 less.
            rows = rows.view(np.int8).astype(np.float32)
            factors = from_bfloat16(_take_rows(self.scales, ids)).reshape(factors.shape) * factors
        sums: Floats = np.matmul(factors, rows)
        return sums[..., 0, :]

    def quantised(self) -> "Table":
        """These float rows in 8 bits, each with its own scale."""
        steps = (np.abs(self.values).max(axis=1, keepdims=True) / 127).astype(np.float32)
        # Rounding a scale up keeps its row in range, and keeps the scale from being zero.
        scales = ((steps.view(np.uint32) >> 16) + 1).astype(np.uint16)
        values = np.rint(self.values / from_bfloat16(scales)) + _ZERO_POINT
        return Table(values.astype(np.uint8), scales)


@dataclass(frozen=True)
class Layer:
    weights: Floats
    """Inputs by outputs."""
    bias: Floats

    def __call__(self, inputs: Floats) -> Floats:
        outputs = inputs @ self.weights
        outputs += self.bias
        return outputs


@dataclass(frozen=True)
class Network:
    tables: Sequence[Table]
    features_per_table: Sequence[int]
    hidden: Sequence[Layer]
    softmax: Layer

    @cached_property
    def slots(self) -> list[Table]:
        """The table behind each run of the first layer's inputs, in order."""
        counted = zip(self.tables, self.features_per_table, strict=True)
        return [table for table, count in counted for _ in range(count)]

    @property
    def dense_size(self) -> int:
        """How many of the first layer's inputs come from the caller rather than from tables."""
        counted = zip(self.tables, self.features_per_table, strict=True)
        return len(self.hidden[0].weights) - sum(table.width * count for table, count in counted)

    @property
    def classes(self) -> int:
        return len(self.softmax.bias)

    def logits(self, inputs: Floats) -> Floats:
        for layer in self.hidden:
            inputs = np.maximum(layer(inputs), 0)
        return self.softmax(inputs)


def from_bfloat16(halves: NDArray[np.uint16]) -> Floats:
    return np.left_shift(halves, 16, dtype=np.uint32).view(np.float32)


def _take_rows(matrix: NDArray[Any], ids: Integers) -> NDArray[Any]:
    # A matrix inside a protobuf may start at any byte, and `take` would copy all of it to align it.
    return matrix.view(np.uint8).take(ids, axis=0).view(matrix.dtype)


_CUTOFF = -16
_STEPS_PER_OCTAVE = 128
_STEPS_PER_UNIT = np.float32(np.log2(np.e)) * _STEPS_PER_OCTAVE


def _coarse_exponentials() -> Floats:
    """Entry n is the original's value for 2 ** (-n / 128)."""
    octaves, steps = np.divmod(-np.arange(int(-_CUTOFF * _STEPS_PER_UNIT) + 2), _STEPS_PER_OCTAVE)
    mantissas = np.floor(2 ** (23 + steps / _STEPS_PER_OCTAVE))
    return np.asarray(np.ldexp(mantissas, octaves - 23), np.float32)


_EXPONENTIALS = _coarse_exponentials()


def probabilities(logits: Floats) -> Floats:
    """The original's softmax, whose exponential has steps of 0.54 %. Overflow gives NaN."""
    largest = logits.max(axis=1, keepdims=True)
    # The original never shifts logits upwards, and so divides by zero when all are past the cutoff.
    shifted = logits - np.where(largest < _CUTOFF, largest, np.maximum(largest, 0))
    steps = np.rint(np.fmax(shifted, _CUTOFF) * -_STEPS_PER_UNIT).astype(np.intp)
    powers = _EXPONENTIALS.take(steps) * (shifted >= _CUTOFF)
    shares: Floats = powers / powers.sum(axis=1, keepdims=True)
    return shares
