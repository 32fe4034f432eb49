"""The NGramHash operator, for many windows at once."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from targets import characters
from targets.tflite.detector.dialects import Dialect

Words = NDArray[np.uint64]

_MULTIPLIER = np.array(0xC6A4A7935BD1E995, np.uint64)
_SHIFT = np.array(47, np.uint64)
_LAST_CONTINUATION = np.array(0xBF - 256, np.int8)
"""Read as signed, every byte that starts a character is above this."""
# By how many bytes follow the last whole word.
_TAIL_MASKS = np.array([(1 << 8 * size) - 1 for size in range(8)], np.uint64)
_TAIL_MULTIPLIERS = np.array([1, *[int(_MULTIPLIER)] * 7], np.uint64)


@dataclass(frozen=True, kw_only=True)
class NGramOptions:
    seed: int
    lengths: Sequence[int]
    vocabulary_sizes: Sequence[int]
    max_splits: int
    lowercases: bool

    @property
    def most_characters(self) -> int:
        """Of a window, which the marks `^` and `$` then enclose."""
        return max(self.max_splits - 2, 0)


class NGramHasher:
    def __init__(self, options: NGramOptions, dialect: Dialect) -> None:
        self._options, self._most_bytes = options, dialect.most_hashed_bytes
        self._seed = np.array(options.seed, np.uint64)
        is_letter = characters.by_code_point(dialect.letters).view(np.bool_)
        self._tokens = np.arange(len(is_letter), dtype="<u4")
        if options.lowercases:
            lower = characters.lower_cases(dialect.lower_cases)
            self._tokens[list(lower)] = list(lower.values())
        self._tokens[~is_letter] = ord(" ")

    def __call__(self, windows: Sequence[str], counts: NDArray[np.intp]) -> NDArray[np.intp]:
        """Table rows, as n-gram lengths by positions by windows.

        `counts` are the windows' lengths with their marks. Rows past those are of no use.
        """
        ends = counts.cumsum()
        firsts = ends - counts
        tokens = self._tokens.take(characters.code_points(f" {'  '.join(windows)} "), mode="clip")
        tokens[firsts], tokens[ends - 1] = ord("^"), ord("$")
        # The padding lets a whole word be read from any token, and from the end.
        data = characters.as_text(tokens).encode() + bytes(8)
        (offsets,) = (np.frombuffer(data, np.int8) > _LAST_CONTINUATION).nonzero()
        words: Words = np.ndarray(len(data) - 7, "<u8", data, strides=1).copy()

        positions, lengths = counts.max(), self._options.lengths
        steps = np.arange(positions + max(lengths))[:, None]
        bounds = offsets.take(np.minimum(firsts + steps, ends))
        starts = bounds[:positions]
        sizes = np.array([bounds[n : n + positions] for n in lengths])
        sizes -= starts
        if self._most_bytes:
            np.minimum(sizes, self._most_bytes, out=sizes)

        hashes = murmur_hash(words, starts, sizes, self._seed)
        for row, size in zip(hashes, self._options.vocabulary_sizes, strict=True):
            row -= row // size * size  # numpy vectorises // but not %.
        rows = hashes.view(np.intp)
        rows += 1
        return rows


def murmur_hash(
    words: Words, starts: NDArray[np.intp], sizes: NDArray[np.intp], seed: Words
) -> Words:
    """MurmurHash64A of `sizes` bytes from each start. Word i is the eight bytes from offset i."""
    hashes: Words = sizes.view(np.uint64) * _MULTIPLIER
    hashes ^= seed
    whole_bytes = range(0, sizes.max() - 7, 8)
    for done in whole_bytes:
        word = words[done:].take(starts, mode="clip")
        word *= _MULTIPLIER
        _mix(word)
        word *= _MULTIPLIER
        stepped = hashes ^ word
        stepped *= _MULTIPLIER
        hashes = np.where(sizes >= done + 8, stepped, hashes)

    tail_sizes = sizes & 7
    tails = _TAIL_MASKS.take(tail_sizes, mode="clip")
    tails &= words.take(starts + (sizes & ~7) if whole_bytes else starts, mode="clip")
    hashes ^= tails
    hashes *= _TAIL_MULTIPLIERS.take(tail_sizes, mode="clip")
    _mix(hashes)
    hashes *= _MULTIPLIER
    _mix(hashes)
    return hashes


def _mix(values: Words) -> None:
    values ^= values >> _SHIFT
