"""Feature functions: each gives at most one table row for every character of a batch."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from targets.memory_image.tokens import BLOCK, END, PADDING, START, Characters

Words = NDArray[np.uint32]
Mask = NDArray[np.bool_]

NGRAMS = "continuous-bag-of-ngrams"
SCRIPTS = "continuous-bag-of-relevant-scripts"
PAGES = "continuous-bag-of-code-pages"
SCRIPT_IDS = 12

_PAGE_BITS = 7
_SEED = np.uint32(0xBEEF)
_MULTIPLIER = np.uint32(0x5BD1E995)
# By character's length in bytes: first and last code point, and the script's id.
_SCRIPT_RANGES = {
    2: [(0x370, 0x3FF, 5), (0x400, 0x4FF, 6), (0x590, 0x5FF, 7), (0x600, 0x6FF, 8)],
    3: [(0x1100, 0x11FF, 9), (0x3041, 0x309F, 10), (0x30A0, 0x30FF, 11)],
}
_PAST_SCRIPTS = 0x3100
# By length: the bits of a character's first byte that belong to its code point.
_LEAD_BITS = np.array([0, 0x7F, 0x1F, 0x0F, 0x07], np.uint32)


@dataclass(frozen=True)
class Function:
    name: str
    id_dim: int
    """Its ids are below this."""
    size: int = 0
    """For n-grams, in characters."""

    def __str__(self) -> str:
        if self.name == SCRIPTS:
            return self.name
        size = f",size={self.size}" if self.name == NGRAMS else ""
        return f"{self.name}(id_dim={self.id_dim}{size})"


@dataclass(frozen=True, slots=True)
class Features:
    """Both are functions by blocks by characters."""

    ids: NDArray[np.intp]
    is_present: Mask


class Extractor:
    """Computes all of a model's functions together, since they share most of the work."""

    def __init__(self, functions: Sequence[Function]) -> None:
        self._functions = functions
        self._ngram_slots = [slot for slot, item in enumerate(functions) if item.name == NGRAMS]
        self._sizes = np.array([functions[slot].size for slot in self._ngram_slots], np.intp)
        self._id_dims = np.array([[function.id_dim] for function in functions], np.uint32)

    def __call__(self, characters: Characters) -> Features:
        text = _Text(characters)
        ids = np.empty((len(self._functions), text.count), np.uint32)
        is_present = np.empty(ids.shape, np.bool_)
        if self._ngram_slots:
            ids[self._ngram_slots] = text.ngram_hashes(self._sizes)
            is_present[self._ngram_slots] = text.fits_in_token(self._sizes)
        for slot, function in enumerate(self._functions):
            if function.name != NGRAMS:
                is_scripts = function.name == SCRIPTS
                ids[slot] = text.scripts() if is_scripts else text.code_points >> _PAGE_BITS
                is_present[slot] = text.is_content()
        ids -= ids // self._id_dims * self._id_dims  # numpy vectorises // but not %.
        shape = len(ids), -1, BLOCK
        return Features(ids.astype(np.intp).reshape(shape), is_present.reshape(shape))


class _Text:
    def __init__(self, characters: Characters) -> None:
        self.count = len(characters)
        self._offsets = characters.offsets.astype(np.uint32)
        self._starts = characters.offsets
        # Entry i of `_words` is the four bytes before offset i, so entry i + 4 is the four from it.
        padded = b"\0\0\0\0%b\0\0\0\0" % characters.data.data
        self._words: Words = np.ndarray(len(padded) - 3, "<u4", padded, strides=1).copy()
        self._first_bytes = characters.data.take(self._starts)

    def ngram_hashes(self, sizes: NDArray[np.intp]) -> Words:
        """MurmurHash2 of the n-gram of each size that starts at each character."""
        lengths = self._ahead(self._offsets, sizes) - self._offsets[: self.count]
        hashes = lengths ^ _SEED
        for done in range(0, int(lengths.max()) - 3, 4):
            word = self._words[done + 4 :].take(self._starts[: self.count], mode="clip")
            word *= _MULTIPLIER
            word ^= word >> 24
            word *= _MULTIPLIER
            hashes = _choose(lengths >= done + 4, hashes * _MULTIPLIER ^ word, hashes)
        tail_bits = (lengths & 3) << 3
        tails = self._ahead(self._words.take(self._starts), sizes) >> (32 - tail_bits)
        hashes = _choose(tail_bits != 0, (hashes ^ tails) * _MULTIPLIER, hashes)
        hashes ^= hashes >> 13
        hashes *= _MULTIPLIER
        hashes ^= hashes >> 15
        return hashes

    def fits_in_token(self, sizes: NDArray[np.intp]) -> Mask:
        goes_on = self._first_bytes != END
        fits = [self._first_bytes[: self.count] != PADDING]
        for step in range(sizes.max() - 1):
            fits.append(fits[-1] & goes_on[step : step + self.count])
        return np.array(fits)[sizes - 1]

    def is_content(self) -> Mask:
        first = self._first_bytes[: self.count]
        is_content: Mask = (first != START) & (first != END) & (first != PADDING)
        return is_content

    def scripts(self) -> NDArray[np.uint8]:
        row_starts = self._lengths * (_PAST_SCRIPTS + 1)
        return _SCRIPTS.take(row_starts + np.minimum(self.code_points, _PAST_SCRIPTS))

    @cached_property
    def code_points(self) -> Words:
        word = self._words[4:].take(self._starts[: self.count])
        lead = word & _LEAD_BITS.take(self._lengths)
        as_if_four_bytes = lead << 18 | word << 4 & 0x3F000 | word >> 10 & 0xFC0 | word >> 24 & 0x3F
        return as_if_four_bytes >> (24 - 6 * self._lengths)

    @cached_property
    def _lengths(self) -> Words:
        return self._offsets[1 : self.count + 1] - self._offsets[: self.count]

    def _ahead(self, values: Words, steps: NDArray[np.intp]) -> Words:
        """For each of `steps`, a row of the values that many characters later."""
        return np.array([values[step : step + self.count] for step in steps.tolist()])


def _choose(condition: Mask, if_true: Words, if_false: Words) -> Words:
    """`np.where` without its branch, which text mispredicts. Reuses `if_true`."""
    if_true ^= if_false
    if_true *= condition
    if_true ^= if_false
    return if_true


def _script_table() -> NDArray[np.uint8]:
    """By length and code point. Any other character's id is its length."""
    table = np.arange(5, dtype=np.uint8)[:, None].repeat(_PAST_SCRIPTS + 1, axis=1)
    for length, ranges in _SCRIPT_RANGES.items():
        for first, last, script in ranges:
            table[length, first : last + 1] = script
    return table


_SCRIPTS = _script_table()
