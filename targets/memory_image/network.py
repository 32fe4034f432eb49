"""An embedding network: sums of table rows, side by side, then dense layers and a softmax."""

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

_CACHED_FLOATS = 1 << 16
_ZERO_POINT = 128
# Constants are arrays, which numpy takes in less time than it takes scalars.
_SIGN_BIT = np.array(_ZERO_POINT, np.uint8)
_HALF_WORD = np.array(16, np.uint32)
_ZERO = np.array(0, np.float32)

# The original's softmax trades precision for speed, and its answers are matched.
_CUTOFF = np.array(-16, np.float32)
_STEPS_PER_OCTAVE = 128
STEPS_DOWN_PER_UNIT = np.array(-np.float32(np.log2(np.e)) * _STEPS_PER_OCTAVE)


@dataclass(frozen=True)
class EmbeddingTable:
    values: NDArray[np.uint8] | Floats
    """Rows by width."""
    scales: NDArray[np.uint16] | None = None
    """For quantised values, a column of bfloat16: the top halves of float32s."""
    per_byte: int = 1
    """2 for values of four bits, the high ones first. A value v stands for the byte 16v + 8."""

    @property
    def rows(self) -> int:
        return len(self.values)

    @property
    def width(self) -> int:
        return int(self.values.shape[1]) * self.per_byte

    def read(self, ids: Integers) -> tuple[Floats, Floats]:
        """These rows before scaling, and a column of their scales."""
        rows = self.values[ids]
        if self.scales is None:
            return rows.astype(np.float32), np.ones((len(ids), 1), np.float32)
        if self.per_byte == 2:
            rows = _spread_half_bytes(rows.view(np.uint8))
        return rows.astype(np.float32) - _ZERO_POINT, from_bfloat16(self.scales[ids])

    def quantised(self) -> "EmbeddingTable":
        """These float rows in 8 bits, each with its own scale."""
        steps = (np.abs(self.values).max(axis=1, keepdims=True) / 127).astype(np.float32)
        # Rounding a scale up keeps its row in range, and keeps the scale from being zero.
        scales = ((steps.view(np.uint32) >> 16) + 1).astype(np.uint16)
        values = np.rint(self.values / from_bfloat16(scales)) + _ZERO_POINT
        return EmbeddingTable(values.astype(np.uint8), scales)


@dataclass(frozen=True)
class Layer:
    weights: Floats
    """Inputs by outputs."""
    bias: Floats

    def __call__(self, inputs: Floats) -> Floats:
        outputs: Floats = inputs.dot(self.weights)
        outputs += self.bias
        return outputs


@dataclass(frozen=True)
class Network:
    tables: Sequence[EmbeddingTable]
    features_per_table: Sequence[int]
    hidden: Sequence[Layer]
    softmax: Layer

    @cached_property
    def slots(self) -> list[EmbeddingTable]:
        """The table behind each run of the first layer's inputs, in order."""
        counted = zip(self.tables, self.features_per_table, strict=True)
        return [table for table, count in counted for _ in range(count)]

    @cached_property
    def _runs(self) -> list[tuple[slice, "_AlikeTables"]]:
        """Neighbouring slots whose tables are alike, and so can be summed in one product."""
        runs, start = [], 0
        for _, alike in groupby(self.slots, lambda t: (t.width, t.values.dtype, t.per_byte)):
            tables = list(alike)
            runs.append((slice(start, start + len(tables)), _AlikeTables(tables)))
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
        if len(self._runs) == 1:
            return self._runs[0][1].sums(ids, weights)
        sums = [tables.sums(ids[run], weights[run]) for run, tables in self._runs]
        return np.concatenate(sums, axis=1)

    def logits(self, inputs: Floats) -> Floats:
        for layer in self.hidden:
            inputs = np.maximum(layer(inputs), _ZERO)
        return self.softmax(inputs)


def from_bfloat16(halves: NDArray[np.uint16]) -> Floats:
    words = halves.astype(np.uint32)
    words <<= _HALF_WORD
    return words.view(np.float32)


class _AlikeTables:
    """Tables of one width and type."""

    def __init__(self, tables: Sequence[EmbeddingTable]) -> None:
        # A protobuf's arrays start at any byte. `take` would copy all of a wider type to align it.
        self._values = [table.values.view(np.uint8) for table in tables]
        self._scales = [table.scales.view(np.uint8) for table in tables if table.scales is not None]
        self._width = len(tables) * tables[0].width
        self._has_half_bytes = tables[0].per_byte == 2

    def sums(self, ids: Integers, weights: Floats) -> Floats:
        rows = _gather(self._values, ids)
        if self._has_half_bytes:
            rows = _spread_half_bytes(rows)
        if self._scales:
            rows ^= _SIGN_BIT  # Read as signed, each byte is now 128 less.
            scales = from_bfloat16(_gather(self._scales, ids).view(np.uint16))
            sums = _weigh_bytes(rows.view(np.int8), weights * scales.reshape(ids.shape))
        else:
            sums = np.matmul(weights[:, :, None], rows.view(np.float32))[:, :, 0]
        return sums.swapaxes(0, 1).reshape(ids.shape[1], self._width)


def _spread_half_bytes(rows: Bytes) -> Bytes:
    pairs = rows.astype("<u2")
    pairs |= pairs << 12
    pairs &= 0xF0F0
    pairs |= 0x0808
    return pairs.view(np.uint8)


def _weigh_bytes(rows: NDArray[np.int8], weights: Floats) -> Floats:
    """Slots by items by width. Rows become floats a few at a time, so as to stay in the cache."""
    slots, items, features, width = rows.shape
    rows, weights = rows.reshape(-1, features, width), weights.reshape(-1, 1, features)
    sums = np.empty((len(rows), 1, width), np.float32)
    step = max(_CACHED_FLOATS // (features * width), 1)
    for start in range(0, len(rows), step):
        part = slice(start, start + step)
        np.matmul(weights[part], rows[part].astype(np.float32), sums[part])
    return sums.reshape(slots, items, width)


def _gather(matrices: Sequence[Bytes], ids: Integers) -> Bytes:
    rows = np.empty((*ids.shape, matrices[0].shape[1]), np.uint8)
    for slot, matrix in enumerate(matrices):
        matrix.take(ids[slot], 0, rows[slot], "clip")  # The other modes copy the result twice.
    return rows


def _coarse_exponentials() -> Floats:
    """Entry n is the original's value for 2 ** (-n / 128)."""
    count = int(_CUTOFF * STEPS_DOWN_PER_UNIT) + 2
    octaves, steps = np.divmod(-np.arange(count), _STEPS_PER_OCTAVE)
    mantissas = np.floor(2 ** (23 + steps / _STEPS_PER_OCTAVE))
    return np.asarray(np.ldexp(mantissas, octaves - 23), np.float32)


_EXPONENTIALS = _coarse_exponentials()


def probabilities(logits: Floats, *, shifts_upwards: bool = False) -> Floats:
    """libtextclassifier's softmax, whose exponential has steps of 0.54 %. Overflow gives NaN."""
    largest = np.maximum.reduce(logits, 1, keepdims=True)
    # Before Android 10 it never did, and so divided by zero when all were past the cutoff.
    if not shifts_upwards and not min(largest.ravel().tolist(), default=0) >= 0:
        largest = np.where(largest < _CUTOFF, largest, np.maximum(largest, 0))
    shifted = logits - largest
    steps = np.rint(shifted * STEPS_DOWN_PER_UNIT).astype(np.intp)
    powers: Floats = _EXPONENTIALS.take(steps, mode="clip")
    powers *= shifted >= _CUTOFF
    powers /= np.add.reduce(powers, 1, keepdims=True)
    return powers
