"""An embedding network: sums of table rows, side by side, and then dense layers."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import groupby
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

    @cached_property
    def as_bytes(self) -> list[NDArray[np.uint8]]:
        """The values, and any scales. In a protobuf they may start at any byte, and `take` would
        copy all of a wider type just to align it."""
        return [array.view(np.uint8) for array in (self.values, self.scales) if array is not None]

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

    @cached_property
    def _runs(self) -> list[tuple[slice, list[Table]]]:
        """Neighbouring slots whose tables are alike, and so can be summed in one product."""
        runs, start = [], 0
        for _, alike in groupby(self.slots, lambda table: (table.width, table.values.dtype)):
            tables = list(alike)
            runs.append((slice(start, start + len(tables)), tables))
            start += len(tables)
        return runs

    @property
    def dense_size(self) -> int:
        """How many of the first layer's inputs come from the caller rather than from tables."""
        counted = zip(self.tables, self.features_per_table, strict=True)
        return len(self.hidden[0].weights) - sum(table.width * count for table, count in counted)

    @property
    def classes(self) -> int:
        return len(self.softmax.bias)

    def embed(self, ids: Integers, weights: Floats) -> Floats:
        """Each item's weighted sums of rows, side by side. Only the rows named are read.

        Both arguments are slots by items by features, and every id is in range.
        """
        sums = [_weighted_sums(tables, ids[run], weights[run]) for run, tables in self._runs]
        return np.concatenate(sums, axis=1)

    def logits(self, inputs: Floats) -> Floats:
        for layer in self.hidden:
            inputs = np.maximum(layer(inputs), 0)
        return self.softmax(inputs)


def from_bfloat16(halves: NDArray[np.uint16]) -> Floats:
    return np.left_shift(halves, 16, dtype=np.uint32).view(np.float32)


def _weighted_sums(tables: Sequence[Table], ids: Integers, weights: Floats) -> Floats:
    gathered = [np.empty((*ids.shape, part.shape[1]), np.uint8) for part in tables[0].as_bytes]
    for slot, table in enumerate(tables):
        slot_ids = ids[slot]
        for part, out in zip(table.as_bytes, gathered, strict=True):
            part.take(slot_ids, axis=0, out=out[slot], mode="clip")  # Other modes buffer `out`.
    if tables[0].scales is None:
        rows = gathered[0].view(np.float32)
    else:
        values, scales = gathered
        values ^= _ZERO_POINT  # Read as signed, each byte is now 128 less.
        rows = values.view(np.int8).astype(np.float32)
        weights = weights * from_bfloat16(scales.view(np.uint16)[..., 0])
    sums: Floats = np.matmul(weights[:, :, None], rows)
    return sums.swapaxes(0, 1).reshape(ids.shape[1], len(tables) * tables[0].width)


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
    shifted = logits - largest * ((largest > 0) | (largest < _CUTOFF))
    steps = np.rint(shifted * -_STEPS_PER_UNIT).astype(np.intp)
    powers: Floats = _EXPONENTIALS.take(steps, mode="clip")
    powers *= shifted >= _CUTOFF
    powers /= powers.sum(axis=1, keepdims=True)
    return powers
