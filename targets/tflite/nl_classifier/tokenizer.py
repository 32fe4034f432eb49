"""NLClassifier's tokenizer: split on the model's own pattern, and look whole words up."""

import re
import warnings
from collections.abc import Iterator, Sequence
from itertools import islice

from targets.errors import InvalidModel


class RegexTokenizer:
    def __init__(self, delimiter_pattern: str, vocabulary: Sequence[bytes]) -> None:
        self._delimiter = _compile(delimiter_pattern)
        self._ids = _parse(vocabulary)
        self.highest_id = max(self._ids.values())
        self.padding = self._ids[b"<PAD>"]
        self._unknown = self._ids[b"<UNKNOWN>"]
        self._start = [self._ids[b"<START>"]] if b"<START>" in self._ids else []

    def encode(self, text: str, length: int) -> tuple[list[int], bool]:
        """At most `length` ids, unpadded, and whether any of the text was left out."""
        words = islice(filter(None, self._split(text)), length + 1)
        ids = self._start + [self._ids.get(word.encode(), self._unknown) for word in words]
        return ids[:length], len(ids) > length

    def _split(self, text: str) -> Iterator[str]:
        start = 0
        for delimiter in self._delimiter.finditer(text):
            yield text[start : delimiter.start()]
            start = delimiter.end()
        yield text[start:]


def _compile(pattern: str) -> re.Pattern[str]:
    try:
        # Python only warns of RE2's [[:alpha:]], and then reads it as something else.
        with warnings.catch_warnings(action="error"):
            return re.compile(pattern, re.ASCII)
    except (re.error, Warning) as error:
        raise InvalidModel(
            f"its tokenizer's pattern is not supported ({error}). "
            "Pack it with a pattern that both RE2 and Python understand."
        ) from None


def _parse(vocabulary: Sequence[bytes]) -> dict[bytes, int]:
    try:
        ids = {word: int(number) for word, number, *_ in (line.split(b" ") for line in vocabulary)}
    except ValueError:
        ids = {}
    if not {b"<PAD>", b"<UNKNOWN>"} <= ids.keys() or not all(0 <= n < 2**31 for n in ids.values()):
        raise InvalidModel(
            "its vocabulary must be lines of `word id` that include <PAD> and <UNKNOWN>. "
            "Pack the model again with such a file."
        )
    return ids
