"""An embedding network: sums of table rows, side by side, and then dense layers."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import groupby
from typing import Any

import numpy as np
from numpy.typing import NDArray

Bytes = NDArray[np.uint8]
Floats = NDArray[np.float32]
Integers = NDArray[np.integer[Any]]

_ZERO_POINT = 128
_SIGN_BIT = np.array(_ZERO_POINT, np.uint8)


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

    # In a protobuf, arrays start at any byte. `take` would copy all of a wider type to align it.
    @cached_property
    def value_bytes(self) -> Bytes:
        return self.values.view(np.uint8)

    @cached_property
    def scale_bytes(self) -> Bytes:
        return np.asarray(self.scales).view(np.uint8)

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
        return np.concatenate(sums, axis=1) if len(sums) > 1 else sums[0]

    def logits(self, inputs: Floats) -> Floats:
        for layer in self.hidden:
            inputs = np.maximum(layer(inputs), 0)
        return self.softmax(inputs)


def from_bfloat16(halves: NDArray[np.uint16]) -> Floats:
    words = halves.astype(np.uint32)
    words <<= 16
    return words.view(np.float32)


def _weighted_sums(tables: Sequence[Table], ids: Integers, weights: Floats) -> Floats:
    rows = _gather([table.value_bytes for table in tables], ids)
    if tables[0].scales is None:
        floats = rows.view(np.float32)
    else:
        rows ^= _SIGN_BIT  # Read as signed, each byte is now 128 less.
        floats = rows.view(np.int8).astype(np.float32)
        scales = _gather([table.scale_bytes for table in tables], ids).view(np.uint16)
        weights = weights * from_bfloat16(scales).reshape(ids.shape)
    sums: Floats = np.matmul(weights[:, :, None], floats)
    return sums.swapaxes(0, 1).reshape(ids.shape[1], len(tables) * floats.shape[-1])


def _gather(matrices: Sequence[Bytes], ids: Integers) -> Bytes:
    rows = np.empty((*ids.shape, matrices[0].shape[1]), np.uint8)
    for slot, matrix in enumerate(matrices):
        matrix.take(ids[slot], 0, rows[slot], "clip")  # The other modes copy the result twice.
    return rows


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
    if any(value < 0 for value in largest.ravel().tolist()):
        largest = np.where(largest < _CUTOFF, largest, np.maximum(largest, 0))
    shifted = logits - largest
    steps = np.rint(shifted * -_STEPS_PER_UNIT).astype(np.intp)
    powers: Floats = _EXPONENTIALS.take(steps, mode="clip")
    powers *= shifted >= _CUTOFF
    powers /= powers.sum(axis=1, keepdims=True)
    return powers
