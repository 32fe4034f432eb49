"""Finds where each token lies in its text. Version 1 of the tokenizers library no longer tells.

The tokens are matched, in turn, against the normalised text, whose every byte knows the character
that it came from. Spans are those that earlier versions give, and so those of transformers.
"""

import json
import re
import unicodedata
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any

import tokenizers

from targets.checkpoint import files
from targets.checkpoint.tokenizer import Tokenizer, reading_tokenizer
from targets.checkpoint.tokenizer_definition import compiled
from targets.checkpoint.tokenizer_settings import TokenizerClass, TokenizerSettings
from targets.errors import InvalidInput, InvalidModel

Span = tuple[int, int]

# Byte-level BPE writes printable bytes as themselves, and the others from U+0100 on.
_PRINTABLE = [*range(33, 127), *range(161, 173), *range(174, 256)]
_BYTES = {chr(byte): byte for byte in _PRINTABLE} | {
    chr(256 + place): byte for place, byte in enumerate(sorted({*range(256)} - {*_PRINTABLE}))
}
_ONE_BYTE = re.compile("<0x([0-9A-F]{2})>")
_WORD_MARK = "▁"
_WHITESPACE = re.compile("[^\\S\x1c-\x1f]")  # Python alone counts those four as spaces.
_SPACES = re.compile(b" *")
_SPACE_SPLITTERS = {"BertPreTokenizer", "Whitespace", "WhitespaceSplit"}
_FRAME = "|"
"""Around a character, it keeps normalisers from stripping or prepending anything."""
_UNKNOWN = "\U00013001"
"""A letter that vocabularies lack."""
_JOINERS = re.compile("[\u1160-\u11ff\u200c\u200d\uff9e\uff9f]|(?<=\r)\n")
"""Like marks, these are normalised with the character before them."""
_MOST_BYTES_SKIPPED = 64
_SAMPLE = "The quick fox, 12 times. Ünïcödé 日本語 🙂"


@dataclass(frozen=True)
class _Style:
    """How a tokenizer spells its pieces, and which spaces count as a token's own."""

    is_byte_level: bool = False
    drops_spaces: bool = False
    trims_spaces: bool = False
    adds_first_space: bool = False
    subword_prefix: str = ""
    word_suffix: str = ""
    unknown: str | None = None


class Offsets:
    def __init__(self, tokenizer: Tokenizer, settings: TokenizerSettings) -> None:
        definition = tokenizer.definition
        self._count, self.piece = tokenizer.count, definition.vocabulary.id_to_token
        self._style = style = _read_style(settings, definition.kind)
        self.marks_subwords = bool(style.subword_prefix)
        self.unknown_id = tokenizer.special_ids.get("unk_token")
        if self.unknown_id is None and style.unknown:
            self.unknown_id = definition.vocabulary.token_to_id(style.unknown)
        self._added = {token.content: token for token in definition.added_tokens()}
        self._normalise_framed = _as_function(definition.parts.normalizer)
        self._frame_bytes = len(self._normalise_framed(_FRAME))
        self._strips = len(self._normalise_framed(f" {_FRAME}")) == self._frame_bytes
        self._spelling = cache(self._spell)  # The vocabulary bounds it.
        self._merges_spaces = self._normalise("  ") == b" "

    def spans(self, text: str, ids: Sequence[int]) -> list[Span]:
        """In code points, for the text's first tokens. Raises InvalidInput."""
        # Most of the work is in the normal form, so it is made only as far as it seems needed.
        size = sum(len(self._spelling(id_)) + 1 for id_ in ids) + 2 * _MOST_BYTES_SKIPPED
        while len(spans := list(self._place(text[:size], ids, size >= len(text)))) < len(ids):
            size *= 4
        return spans

    def _place(self, text: str, ids: Sequence[int], is_whole: bool) -> Iterator[Span]:
        """Unless the text is whole, this stops short of its end."""
        style, (normal, origins) = self._style, self._normal_form(text)
        stays_unknown = cache(self._stays_unknown)
        at = 0
        for id_, next_id in zip(ids, [*ids[1:], *ids[-1:]], strict=True):
            spelling = self._spelling(id_)
            start, end = self._match(normal, at, spelling)
            if end is None and id_ == self.unknown_id:
                end = _end_of_unknown(normal, start, stays_unknown)
                if self.piece(next_id) in self._added:  # These are cut out before all else.
                    added = self._spelling(next_id)
                    found = normal.find(added, start + 1, end + len(added))
                    end = end if found < 0 else found
            reach = max(start + len(spelling), end or 0) + _MOST_BYTES_SKIPPED
            if reach > len(normal) and not is_whole:
                return
            if end is None:  # The token before it was not as long as it seemed.
                start, end = _search(normal, at, spelling.lstrip(b" "))
            if (token := self._added.get(self.piece(id_))) and not style.trims_spaces:
                start = min(at, start) if token.lstrip else start
            at = end
            first = origins[min(start, len(origins) - 1)]
            span = first, origins[end - 1] + 1 if end > start else first + 1
            if style.trims_spaces and style.is_byte_level:
                span = _trimmed(span, spelling, keeps_one=style.adds_first_space and not first)
            yield span

    def _match(self, normal: bytes, at: int, spelling: bytes) -> tuple[int, int | None]:
        """Where the token starts and ends, with only spaces passed over to reach it."""
        after_spaces = _SPACES.match(normal, at).end()  # type: ignore[union-attr]
        if not self._style.drops_spaces:
            start = normal.find(spelling, at, after_spaces + len(spelling))
            if start >= 0:
                return start, start + len(spelling)
        bare = spelling.lstrip(b" ")  # The tokenizer put that space there.
        is_there = normal.startswith(bare, after_spaces)
        return after_spaces, after_spaces + len(bare) if is_there else None

    def _spell(self, id_: int) -> bytes:
        """What the token stands for in the normalised text."""
        style, piece = self._style, self.piece(id_)
        if piece in self._added:
            return self._normalise(piece)
        if style.is_byte_level:
            return bytes(_BYTES[character] for character in piece)
        if byte := _ONE_BYTE.fullmatch(piece):
            return bytes.fromhex(byte[1])
        piece = piece.removeprefix(style.subword_prefix).removesuffix(style.word_suffix) or piece
        return self._with_plain_spaces(piece)

    def _normal_form(self, text: str) -> tuple[bytes, list[int]]:
        """The normalised text, and for each of its bytes a place in the original."""
        normalise = cache(self._normalise)
        normal = bytearray()
        origins: list[int] = []
        for start, cluster in _clusters(text):
            if self._strips and not normal and cluster.isspace():
                continue
            parts = list(map(normalise, cluster))
            if len(cluster) > 1 and (whole := normalise(cluster)) != b"".join(parts):
                parts = [character.encode() for character in whole.decode()]
            for place, part in enumerate(parts):
                if self._merges_spaces and part.startswith(b" ") and normal.endswith(b" "):
                    del normal[-1], origins[-1]
                normal += part
                origins += [start + min(place, len(cluster) - 1)] * len(part)
        return bytes(normal), origins

    def _normalise(self, text: str) -> bytes:
        normal = self._normalise_framed(_FRAME + text + _FRAME)[self._frame_bytes : -len(_FRAME)]
        return normal if self._style.is_byte_level else self._with_plain_spaces(normal.decode())

    def _with_plain_spaces(self, text: str) -> bytes:
        text = _WHITESPACE.sub(" ", text) if self._style.drops_spaces else text
        return text.replace(_WORD_MARK, " ").encode()

    def _stays_unknown(self, character: str) -> bool:
        """Whether the tokenizer takes it into an unknown token that it stands next to."""
        return self._count(_UNKNOWN + character + _UNKNOWN) == self._count(_UNKNOWN)


def read_offsets(tokenizer: Tokenizer, settings: TokenizerSettings) -> Offsets:
    """Raises InvalidModel."""
    with reading_tokenizer():
        offsets = Offsets(tokenizer, settings)
        tokens, own = tokenizer.encode_start(_SAMPLE)
        try:
            offsets.spans(_SAMPLE, tokens.ids[own])
        except InvalidInput:
            raise InvalidModel(
                "its tokenizer's pieces cannot be found in the text that they came from, so its "
                "entities would have no places. Use a model with WordPiece, BPE or Unigram."
            ) from None
    return offsets


def _clusters(text: str) -> Iterator[tuple[int, str]]:
    """Each character with the marks after it, and its place."""
    start = 0
    for at in range(1, len(text)):
        if unicodedata.category(text[at])[0] != "M" and not _JOINERS.match(text, at):
            yield start, text[start:at]
            start = at
    yield start, text[start:]


def _end_of_unknown(normal: bytes, start: int, stays_unknown: Callable[[str], bool]) -> int:
    stop = normal.find(b" ", start)
    end = start
    for character in normal[start : None if stop < 0 else stop].decode(errors="ignore"):
        if not stays_unknown(character):
            return end if end > start else end + len(character.encode())
        end += len(character.encode())
    return end


def _search(normal: bytes, at: int, spelling: bytes) -> Span:
    after = normal.find(spelling, at, at + _MOST_BYTES_SKIPPED + len(spelling))
    start = after if after >= 0 else normal.rfind(spelling, 0, at + len(spelling))
    if start < 0:
        raise InvalidInput(
            "The model's tokenizer changes this text so much that its tokens cannot be found in "
            "it. Normalise the text to NFKC first, or use another model."
        )
    return start, start + len(spelling)


def _trimmed(span: Span, spelling: bytes, *, keeps_one: bool) -> Span:
    start, end = span
    leading = len(spelling) - len(spelling.lstrip(b" "))
    trailing = len(spelling) - len(spelling.rstrip(b" "))
    start = min(start + (0 if keeps_one and leading == 1 else leading), end)
    return start, max(end - trailing, start)


def _as_function(normalizer: Any) -> Callable[[str], bytes]:
    """Version 1 runs one only within a tokenizer, so this is one whose tokens are bytes."""
    if normalizer is None:
        return str.encode
    to_bytes = {"type": "ByteLevel", "add_prefix_space": False, "trim_offsets": False}
    model = {"type": "BPE", "vocab": _BYTES, "merges": []}
    parts = tokenizers.Tokenizer.from_str(
        json.dumps({"version": "1.0", "pre_tokenizer": to_bytes, "model": model})
    )
    parts.normalizer = normalizer
    encode = compiled(parts, splits_special_tokens=False)[1]
    return lambda text: bytes(encode(text, add_special_tokens=False).ids)


def _read_style(settings: TokenizerSettings, kind: TokenizerClass | None) -> _Style:
    """Without a class, tokenizer.json runs as it stands."""
    if kind and kind.model == "BPE":
        return _Style(
            is_byte_level=True,
            trims_spaces=settings.values.flag("trim_offsets", True),
            adds_first_space=settings.values.flag("add_prefix_space", False),
        )
    if kind:
        prefix = "##" if kind.model == "WordPiece" else ""
        return _Style(
            drops_spaces=not kind.keeps_spaces,
            trims_spaces=kind.trims_spaces,
            subword_prefix=prefix,
        )
    file = files.read_json(settings.folder / "tokenizer.json", dict)
    splitters = {step["type"] for step in _steps(file.get("pre_tokenizer"), "pretokenizers")}
    trimmers = [
        s for s in _steps(file.get("post_processor"), "processors") if s.get("trim_offsets")
    ]
    fields = file["model"]
    unknown_id = fields.get("unk_id")
    return _Style(
        is_byte_level="ByteLevel" in splitters,
        drops_spaces=bool(splitters & _SPACE_SPLITTERS),
        trims_spaces=bool(trimmers),
        adds_first_space=any(step.get("add_prefix_space") for step in trimmers),
        subword_prefix=fields.get("continuing_subword_prefix") or "",
        word_suffix=fields.get("end_of_word_suffix") or "",
        unknown=fields.get("unk_token") if unknown_id is None else fields["vocab"][unknown_id][0],
    )


def _steps(part: dict[str, Any] | None, key: str) -> list[dict[str, Any]]:
    if part and key in part:
        return [step for each in part[key] for step in _steps(each, key)]
    return [part] if part else []
