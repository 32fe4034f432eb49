"""From table rows to scores, in the order and precision of the original operators."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from targets.tflite.detector.layers import Floats, Layer, round_half_away


@dataclass(frozen=True)
class Lookup:
    """The mean of a table's rows, over the n-grams of one length."""

    ngram: int
    """Which of the hasher's lengths."""
    table: NDArray[Any]
    """A view of the file."""
    codebook: Floats | None
    """The floats that each of the table's numbers stands for, unless those are floats."""

    @property
    def width(self) -> int:
        return int(self.table.shape[1] * (1 if self.codebook is None else self.codebook.shape[1]))

    def sums(self, rows: NDArray[np.intp], padding: NDArray[np.intp]) -> Floats:
        """`rows` is positions by windows. `padding` lists those to leave out, counted flat."""
        values = self.table.take(rows, axis=0, mode="clip")
        if self.codebook is not None:
            values = self.codebook.take(values, axis=0, mode="clip")
        values.reshape(rows.size, -1)[padding] = 0
        # Along the outermost axis, numpy adds in order.
        sums: Floats = np.add.reduce(values.reshape(*rows.shape, -1))
        return sums


def linear_codebook(least: np.float32, greatest: np.float32, bits: int) -> Floats:
    """What each byte of a table stands for, lowest bits first. With 16 bits, each pair of bytes."""
    top = (1 << bits) - 1
    scale = (greatest - least) / np.float32(top)
    zero = round_half_away(np.clip(-least / scale, 0, top))
    packed = np.arange(max(top + 1, 256))[:, None]
    codes = packed >> np.arange(0, max(bits, 8), bits) & top
    return np.asarray(codes.astype(np.float32) * scale - zero * scale, np.float32)


@dataclass(frozen=True)
class Network:
    lookups: Sequence[Lookup]
    layers: Sequence[Layer]
    beta: float
    """The softmax's."""

    @property
    def width(self) -> int:
        return sum(lookup.width for lookup in self.lookups)

    @property
    def classes(self) -> int:
        return len(self.layers[-1].bias)

    def embed(self, rows: NDArray[np.intp], counts: NDArray[np.intp]) -> Floats:
        """Each window's means, side by side. The arguments are as the hasher has them."""
        padding = np.flatnonzero(np.arange(rows.shape[1])[:, None] >= counts)
        sums = [lookup.sums(rows[lookup.ngram], padding) for lookup in self.lookups]
        means = np.concatenate(sums, axis=1)
        means /= counts.astype(np.float32)[:, None]
        return means

    def scores(self, values: Floats) -> Floats:
        for layer in self.layers:
            values = layer(values)
        values -= np.maximum.reduce(values, 1, keepdims=True)
        values *= self.beta
        np.exp(values, out=values)
        values /= np.add.reduce(values, 1, keepdims=True)
        return values
