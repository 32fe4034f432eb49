"""Turns a text or a pair into a model's input: cut to its length, between its special tokens."""

import hashlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from targets.checkpoint.tokenizer_definition import Definition
from targets.checkpoint.tokenizer_settings import TokenizerSettings
from targets.errors import InvalidInput, InvalidModel
from targets.executor import Window

_Ids = TypeVar("_Ids", list[int], NDArray[Any])
_Template = list[tuple[int | None, int]]
"""Special tokens' ids, with None where a text goes, each with its segment."""

_QUERIES_KEPT = 64
_SAMPLES = ("a", "b c")


@dataclass(frozen=True, slots=True)
class Tokens:
    ids: list[int]
    segments: list[int]
    truncated: bool = False


@dataclass(frozen=True, slots=True)
class _Words:
    """A text's own tokens."""

    ids: list[int]
    """As many as a model can read, from the end that is kept."""
    count: int


class Tokenizer:
    def __init__(
        self, settings: TokenizerSettings, length: int, *, lower_case: bool, most_words: int | None
    ) -> None:
        self.length = length
        self._sends_segments = settings.sends_segments
        self._queries: dict[bytes, _Words] = {}
        with reading_tokenizer():
            self.definition = definition = Definition(settings, lower_case, most_words)
            ids = {
                role: definition.vocabulary.token_to_id(token["content"])
                for role, token in definition.special_tokens.items()
            }
        self.special_ids = {role: id_ for role, id_ in ids.items() if id_ is not None}
        self.size: int = definition.size()
        self._single = self._template(texts=1)

    def pieces(self) -> list[str | None]:
        """The vocabulary, by id."""
        return [self.definition.vocabulary.id_to_token(index) for index in range(self.size)]

    def encode(self, text: str) -> Tokens:
        words, room = self._words(text), self._room(self._single)
        return self._filled(self._single, [self._cut(words.ids, room)], words.count > room)

    def encode_start(self, text: str, most: int | None = None) -> tuple[Tokens, slice]:
        """Whichever side the model cuts. The slice is where the text's own tokens lie."""
        ids = self.definition.encode(text, add_special_tokens=False).ids
        room = min(self._room(self._single), most or self.length)
        start = [id_ for id_, _ in self._single].index(None)
        own = slice(start, start + min(len(ids), room))
        return self._filled(self._single, [ids[:room]], len(ids) > room), own

    def encode_pairs(
        self, query: str, texts: Sequence[str], *, are_hypotheses: bool = False
    ) -> list[Tokens]:
        """Each text after the query."""
        first = self._query_words(query)
        return [self._paired(first, self._words(text), are_hypotheses) for text in texts]

    def encode_before(self, texts: Sequence[str], last: str, is_hypothesis: bool) -> list[Tokens]:
        second = self._query_words(last)
        return [self._paired(self._words(text), second, is_hypothesis) for text in texts]

    def window(self, prompt: str = "") -> Window:
        return self._window(prompt, self._room(self._single))

    def window_beside(self, other: str, prompt: str = "", *, is_hypothesis: bool = False) -> Window:
        """For a text that loses nothing in a pair with `other`."""
        room = self._room(self._pair)
        if is_hypothesis:
            taken = self.count(other)
        else:
            taken = min(self._query_words(other).count, (room + 1) // 2)
        return self._window(prompt, room - taken)

    def _window(self, prompt: str, room: int) -> Window:
        own = self.count(prompt)

        def count(text: str) -> int:  # The prompt's last token may merge with the text's first.
            return max(self.count(prompt + text) - own, 0)

        return Window(count, max(room - own, 0), self.length)

    def count(self, text: str) -> int:
        return len(self.definition.encode(text, add_special_tokens=False))

    def _paired(self, first: _Words, second: _Words, is_hypothesis: bool) -> Tokens:
        """A pair loses tokens from its longer text first, but never from a hypothesis."""
        room = self._room(self._pair)
        if is_hypothesis and second.count >= room:
            raise InvalidInput(
                f"The hypothesis has {second.count:,} tokens, and is never cut. "
                f"Shorten it to {room - 1:,} or fewer."
            )
        half = 0 if is_hypothesis else room // 2 + room % 2 * (first.count > second.count)
        share = min(first.count, max(half, room - second.count))
        parts = [self._cut(first.ids, share), self._cut(second.ids, room - share)]
        return self._filled(self._pair, parts, first.count + second.count > room)

    def _words(self, text: str) -> _Words:
        encoding = self.definition.encode(text, add_special_tokens=False)
        if len(encoding) > self.length and hasattr(encoding, "ids_dlpack"):
            # As a list, millions of ids would take many times the text's memory.
            ids = self._cut(np.from_dlpack(encoding.ids_dlpack), self.length).tolist()
        else:
            ids = self._cut(encoding.ids, self.length)
        return _Words(ids, len(encoding))

    def _query_words(self, query: str) -> _Words:
        """A long call comes in slices, each with the query, and others' calls come between."""
        key = hashlib.sha256(query.encode()).digest()
        self._queries[key] = words = self._queries.pop(key, None) or self._words(query)
        if len(self._queries) > _QUERIES_KEPT:
            del self._queries[next(iter(self._queries))]
        return words

    def _cut(self, ids: _Ids, most: int) -> _Ids:
        return ids[max(len(ids) - most, 0) :] if self.definition.side == "left" else ids[:most]

    def _room(self, template: _Template) -> int:
        return self.length - sum(id_ is not None for id_, _ in template)

    def _filled(self, template: _Template, texts: list[list[int]], truncated: bool) -> Tokens:
        ids: list[int] = []
        segments: list[int] = []
        for id_, segment in template:
            part = texts.pop(0) if id_ is None else [id_]
            ids += part
            segments += [segment * self._sends_segments] * len(part)
        return Tokens(ids, segments, truncated)

    @cached_property
    def _pair(self) -> _Template:
        return self._template(texts=2)

    def _template(self, texts: int) -> _Template:
        with reading_tokenizer():
            template = self._class_template(texts) or self._own_template(texts)
        if self._room(template) < texts:
            raise InvalidModel(
                f"its texts would be cut to {self.length} tokens, which leaves no room beside the "
                "special ones. Raise the length in its settings, or max_tokens in guide.toml."
            )
        return template

    def _class_template(self, texts: int) -> _Template | None:
        if not (kind := self.definition.kind):
            return None
        halves = [(kind.first, 0), (kind.second, kind.second_segment)][:texts]
        roles = [(role, segment) for half, segment in halves for role in half.split()]
        if any(role.endswith("_token") and role not in self.special_ids for role, _ in roles):
            return None  # The settings that rename them are missing, but tokenizer.json knows.
        return [(self.special_ids.get(role), segment) for role, segment in roles]

    def _own_template(self, texts: int) -> _Template:
        """Read from a sample, since the library tells it in no other way."""
        sample = self.definition.encode(_SAMPLES if texts == 2 else _SAMPLES[0])
        template: _Template = list(zip(sample.ids, sample.type_ids, strict=True))
        start = 0
        for text in _SAMPLES[:texts]:
            words = self.definition.encode(text, add_special_tokens=False).ids
            start = [id_ for id_, _ in template].index(words[0], start)
            template[start : start + len(words)] = [(None, template[start][1])]
        return template


@contextmanager
def reading_tokenizer() -> Iterator[None]:
    try:
        yield
    except (InvalidModel, OSError, MemoryError):
        raise
    except Exception as error:  # The library's errors have no class of their own.
        raise InvalidModel(f"its tokenizer cannot be read ({error}). Copy it again.") from None
