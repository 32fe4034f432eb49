"""Each token's vector, read from the mapped file as texts need it."""

import math
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from targets.checkpoint.weights import Floats, Weights
from targets.errors import InvalidModel
from targets.held_file import HeldFile
from targets.static_embeddings.layout import MODEL2VEC_TABLE, SENTENCE_TABLE

_REALS = {"F16": "<f2", "F32": "<f4", "F64": "<f8", "I8": "i1"}
_INTEGERS = {"I8": "i1", "U8": "u1"} | {
    f"{kind}{bits}": f"<{kind.lower()}{bits // 8}" for kind in "IU" for bits in (16, 32, 64)
}
_ROWS_AT_ONCE = 1024
_HALF_STEPS = 1 << 11


def to_half(values: NDArray[np.floating[Any]]) -> Floats:
    """Rounded to float16's precision, but free of its range, which a long text's sum may pass."""
    fractions, exponents = np.frexp(values)
    rounded = np.ldexp(np.rint(fractions * _HALF_STEPS) / _HALF_STEPS, exponents)
    return np.asarray(rounded, np.float32)


class Table:
    def __init__(self, path: Path) -> None:
        self._stored = {name.lstrip("."): each for name, each in Weights(path).tensors.items()}
        self._file = HeldFile(path)
        self._map = self._file.map()
        self.is_model2vec = MODEL2VEC_TABLE in self._stored
        name = MODEL2VEC_TABLE if self.is_model2vec else SENTENCE_TABLE
        self.rows = self._tensor(name, 2, _REALS)
        self.is_half = self.rows.dtype == np.float16
        self._weights = self._mapping = None
        if self.is_model2vec and "weights" in self._stored:
            self._weights = self._tensor("weights", 1, _REALS)
        if self.is_model2vec and "mapping" in self._stored:
            self._mapping = self._tensor("mapping", 1, _INTEGERS)
            if self._mapping.min() < 0 or self._mapping.max() >= len(self.rows):
                raise InvalidModel("its mapping names rows that its table lacks. Save it again.")

    @property
    def tokens(self) -> int:
        """How many have a vector."""
        count = len(self.rows if self._mapping is None else self._mapping)
        return count if self._weights is None else min(count, len(self._weights))

    def check(self) -> None:
        self._file.check()

    def mean(self, ids: NDArray[np.intp]) -> Floats:
        """Of the tokens' weighted vectors, or zeros if there are none."""
        total = np.zeros(self.rows.shape[1])
        for start in range(0, len(ids), _ROWS_AT_ONCE):
            part = ids[start : start + _ROWS_AT_ONCE]
            rows = self.rows[part if self._mapping is None else self._mapping[part]]
            rows = rows.astype(np.float32, copy=False)
            if self._weights is not None:
                rows *= self._weights[part, None].astype(np.float32)
            total += rows.sum(axis=0)
        count = np.array(max(len(ids), 1), np.float64)
        if self.is_half and not self.is_model2vec:  # torch rounds both before it divides.
            return to_half(total) / to_half(count)
        return (total / count).astype(np.float32)

    def _tensor(self, name: str, rank: int, dtypes: dict[str, str]) -> NDArray[Any]:
        stored = self._stored[name]
        if stored.dtype not in dtypes or len(stored.shape) != rank or 0 in stored.shape:
            raise InvalidModel(
                f"its tensor {name} is {stored.dtype} {list(stored.shape)}, which is not "
                f"supported. Save it with {rank} dimensions, as one of {', '.join(dtypes)}."
            )
        count = math.prod(stored.shape)
        values = np.frombuffer(self._map, dtypes[stored.dtype], count, stored.offset)
        return values.reshape(stored.shape)
