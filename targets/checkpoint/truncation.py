"""Encodes to a limited length, with either generation of the tokenizers library.

Version 1 changed the interface, but transformers still holds an environment to the older one.
"""

from dataclasses import dataclass
from typing import Any

import tokenizers

Text = str | tuple[str, str]


@dataclass(frozen=True, slots=True)
class Tokens:
    ids: list[int]
    segments: list[int]
    truncated: bool = False


class _Current:
    def __init__(self, definition: Any, length: int, side: Any) -> None:
        tokenizers.set_max_threads(1)  # The target's threads are the model's.
        self.vocabulary = self._compiled = definition.compile()
        self._cut = tokenizers.Truncation(length, direction=side)
        # Room for one token more is the only way to learn whether any was left out.
        self._cut_later = tokenizers.Truncation(length + 1, direction=side)

    def encode(self, text: Text) -> Tokens:
        encoding = self._compiled.encode(text, padding=None, truncation=self._cut_later)
        if truncated := len(encoding) > self._cut.max_length:
            encoding = self._compiled.encode(text, padding=None, truncation=self._cut)
        return Tokens(encoding.ids, encoding.type_ids, truncated)


class _BeforeVersion1:
    """Its own truncation pairs every leftover piece of a query with every one of the text."""

    def __init__(self, definition: Any, length: int, side: Any) -> None:
        definition.no_padding()
        definition.no_truncation()
        self.vocabulary = self._tokenizer = definition
        self._length, self._side = length, side

    def encode(self, text: Text) -> Tokens:
        texts = [text] if isinstance(text, str) else text
        parts = [self._tokenizer.encode(each, add_special_tokens=False) for each in texts]
        room = self._length - self._tokenizer.num_special_tokens_to_add(len(parts) == 2)
        truncated = sum(map(len, parts)) > room
        for index, part in enumerate(sorted(parts, key=len)):
            share = room // (len(parts) - index)
            for length in (share + 1, share):  # The second cut drops the first one's leftovers.
                part.truncate(length, direction=self._side)
            room -= len(part)
        encoding = self._tokenizer.post_process(*parts)
        return Tokens(encoding.ids, encoding.type_ids, truncated)


def truncating(definition: Any, length: int, side: str) -> _Current | _BeforeVersion1:
    """A pair loses tokens from its longer text first."""
    kind = _Current if hasattr(definition, "compile") else _BeforeVersion1
    return kind(definition, length, side)
