"""Cuts a text into passages that a model reads whole, in any script.

It needs no more of a tokenizer than a count. Counts do not add up, so each passage is counted by
itself. Where a passage ends depends on the text alone, and not on the parts that it came in.
"""

import re
import unicodedata
from bisect import bisect_left, bisect_right
from collections.abc import Callable, Sequence
from functools import cache
from typing import NamedTuple

from guide._errors import LimitExceeded
from targets.executor import Window

_SPACE = r"[^\S\xa0\u2007\u202f]"  # But for those that forbid a break.
_LINE_END = r"(?:\r\n?+|[\n\v\x85\u2028])"
_CLOSERS = r"""["'’”»«›)\]}）］」』】》〉*_]{0,8}+"""
_PARAGRAPH = re.compile(rf"(?:{_LINE_END}[ \t]*+{_LINE_END}|[\f\u2029]){_SPACE}*+")
# A period before a small letter is taken for an abbreviation's.
_SENTENCE = re.compile(
    rf"\.{_CLOSERS}{_SPACE}++(?![a-z])|[!?…؟۔।॥։።፧။។៕།]{_CLOSERS}{_SPACE}++"
    rf"|[。｡！？]++{_CLOSERS}{_SPACE}*+"
)
_LINE = re.compile(rf"{_LINE_END}{_SPACE}*+")
_LOOSE_SENTENCE = re.compile(rf"\.{_CLOSERS}{_SPACE}++")
_WORD = re.compile(rf"(?:{_SPACE}|[\u200b，、；：་፡])++")
_PUNCTUATION = re.compile(r"[,.;:!?/&|)\]}>_\-–—]++")
_BOUNDARIES = (_PARAGRAPH, _SENTENCE, _LINE, _LOOSE_SENTENCE, _WORD, _PUNCTUATION)
"""A passage ends after the first kind that it can."""

# What joins the character before it, besides marks: joiners, Thai and Lao AM, Hangul's vowels and
# finals, voicing marks, skin tones and tags.
_JOINS_BACK = re.compile(
    "[\u200c\u200d\u0e33\u0eb3\u1160-\u11ff\ud7b0-\ud7ff\uff9e\uff9f"
    "\U0001f3fb-\U0001f3ff\U000e0020-\U000e007f]"
)
# And the one after it, besides viramas: the joiner, leading Thai and Lao vowels, Hangul's initials.
_JOINS_ON = re.compile("[\u200d\u0e40-\u0e44\u0ec0-\u0ec4\u1100-\u115f]")
_FLAG_LETTERS = "".join(map(chr, range(0x1F1E6, 0x1F200)))
_VIRAMA = 9

# Spaces and unknown words can make a token of any length, and a search over those would be slow.
_MOST_CHARACTERS_PER_TOKEN, _LEAST_LONGEST = 32, 1 << 13
_LONGEST_WORD = 128


class Passage(NamedTuple):
    start: int
    end: int
    tokens: int
    """Its own."""


class Cursor(NamedTuple):
    start: int = 0
    """Of the next passage."""
    covered: int = 0
    """The end of the one before it."""


class Splitter:
    """Over one part of a text. Every position is in the whole text."""

    def __init__(
        self, text: str, offset: int, is_last: bool, window: Window, overlap: int = 0
    ) -> None:
        self._text, self._offset, self._is_last = text, offset, is_last
        self._count, self._room, self._overlap = window.count, window.room, overlap
        self._longest = max(_MOST_CHARACTERS_PER_TOKEN * window.room, _LEAST_LONGEST)
        self.needed = 0
        """After `next` has given None, how far the part must reach."""

    def is_at_end(self, cursor: Cursor) -> bool:
        return self._is_last and cursor.covered == self._offset + len(self._text)

    def next(self, cursor: Cursor) -> tuple[Passage, Cursor] | None:
        """None if the part ends too soon to tell."""
        for start in dict.fromkeys(cursor):  # An overlap gives way if nothing new fits after it.
            try:
                found = self._passage_from(start, cursor.covered - start)
            except _PartEnds as end:
                self.needed = start + end.length
                return None
            if found:
                return found, Cursor(found.end - self._shared_length(found), found.end)
        raise LimitExceeded(
            f"Character {cursor.covered + 1} alone has more than the {self._room} tokens that a "
            "passage has room for. Raise max_tokens."
        )

    def _ahead(self, start: int, length: int) -> str:
        """Shorter only at the end of the whole text."""
        text = self._text[start - self._offset : start - self._offset + length]
        if len(text) < length and not self._is_last:
            raise _PartEnds(length)
        return text

    def _passage_from(self, start: int, covered: int) -> Passage | None:
        """It is longer than `covered`."""
        count = cache(lambda length: self._count(self._ahead(start, length)))
        reach = self._room  # A short first try tells how long this script's tokens are.
        while count(reach) <= self._room and reach < self._longest:
            if len(rest := self._ahead(start, reach + 1)) <= reach:
                return Passage(start, start + len(rest), count(reach))
            growth = min(1.2 * (self._room + 1) / (count(reach) + 1), 8)
            reach = min(int(reach * growth) + 1, self._longest)

        # The start of a word may have more tokens than all of it, so a short rest may yet fit.
        horizon = 2 * (reach + _LONGEST_WORD)
        # However sparse it is, a text that the model reads whole is one passage.
        is_sparse = start == 0 and count(reach) <= self._room
        text = self._ahead(start, 1 << 60 if is_sparse else horizon)
        if (is_sparse or len(text) < horizon) and count(len(text)) <= self._room:
            return Passage(start, start + len(text), count(len(text)))

        likely = min(reach, len(text)) * self._room // max(count(reach), self._room)
        end = self._best_end(text[:horizon], covered, likely, reach + _LONGEST_WORD, count)
        return Passage(start, start + end, count(end)) if end else None

    def _best_end(
        self, text: str, least: int, likely: int, most: int, count: Callable[[int], int]
    ) -> int | None:
        """Past `least`, and near `likely`, where the room is expected to run out."""

        def fits(end: int) -> bool:
            return count(end) <= self._room

        early = None
        for boundary in _BOUNDARIES:
            ends = [end for end in _ends_of(boundary, text) if end > least]
            if end := _last_that(fits, ends[: bisect_right(ends, most)], likely):
                # A heading goes with the start of what follows it, if that must be cut anyway.
                following = next((each for each in ends if each > end), len(text))
                is_ample = 4 * count(end) >= self._room
                if is_ample or self._count(text[end:following]) <= self._room:
                    return end
                early = early or end
        end = _last_that(fits, range(least + 1, min(most, len(text))), likely) or 0
        whole = (at for at in range(end, max(least, end - _LONGEST_WORD), -1) if _parts(text, at))
        return next(filter(fits, whole), early or end)

    def _shared_length(self, passage: Passage) -> int:
        """How much of its end the next passage repeats: whole words, in a script that has them."""
        # Repeating nearly all of a sparse passage would move the next one on by a character.
        if not 0 < self._overlap < passage.tokens:
            return 0
        text = self._ahead(passage.start, passage.end - passage.start)
        likely = len(text) * self._overlap // (passage.tokens or 1)

        def fits(length: int) -> bool:
            return self._count(text[-length:]) <= self._overlap

        words = [len(text) - end for end in reversed(_ends_of(_WORD, text))]
        length = _last_that(fits, words, likely)
        if length or (words and words[0] < _LONGEST_WORD // 4 and text[-1].isascii()):
            return length or 0
        length = _last_that(fits, range(1, len(text)), likely) or 0
        whole = (each for each in range(length, 0, -1) if _parts(text, len(text) - each))
        return next(filter(fits, whole), 0)


class _PartEnds(Exception):
    def __init__(self, length: int) -> None:
        self.length = length


def _ends_of(boundary: re.Pattern[str], text: str) -> list[int]:
    ends = (match.end() for match in boundary.finditer(text))
    return [end for end in ends if end < len(text) and _parts(text, end)]


def _parts(text: str, at: int) -> bool:
    """Whether a cut here tears nothing that a reader takes for one character."""
    before, after = text[at - 1], text[at]
    if before.isascii() and after.isascii():
        return before + after != "\r\n"
    if after in _FLAG_LETTERS and (at - len(text[:at].rstrip(_FLAG_LETTERS))) % 2:
        return False
    joins_back = unicodedata.category(after)[0] == "M" or _JOINS_BACK.match(after)
    joins_on = unicodedata.combining(before) == _VIRAMA or _JOINS_ON.match(before)
    return not (joins_back or joins_on)


def _last_that(fits: Callable[[int], bool], choices: Sequence[int], likely: int) -> int | None:
    """Of rising choices. Each try is costly, so it looks outwards from the likely one."""
    low, high = -1, len(choices)  # The one fits, and the other does not.
    place, stride = max(bisect_left(choices, likely) - 1, 0), 1
    while high - low > 1:
        if fits(choices[place]):
            low, place = place, place + stride
        else:
            high, place = place, place - stride
        stride *= 2
        if not low < place < high:
            place = (low + high) // 2
    return choices[low] if low >= 0 else None
