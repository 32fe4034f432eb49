"""BertNLClassifier's WordPiece tokenizer. It differs from Hugging Face's outside ASCII."""

import re
from collections.abc import Iterable, Sequence

from targets.tflite.bert.characters import ASCII_PUNCTUATION, IDEOGRAPHS, OTHER_PUNCTUATION, SPACES

_LONGEST_WORD_BYTES = 100
_SPECIAL_TOKENS = ("[CLS]", "[SEP]", "[UNK]")


_BREAKS = SPACES + ASCII_PUNCTUATION + IDEOGRAPHS + OTHER_PUNCTUATION
# `re` tries astral ranges one by one, so runs of other letters get a class without them.
_BMP_BREAKS = re.sub("[^\0-\uffff](-.)?", "", _BREAKS)
_WORD = f"(?:[^{_BMP_BREAKS}\U00010000-\U0010ffff]++|[^{_BREAKS}])++|[^{SPACES}]"
_WORD_AND_SPACES = re.compile(f"({_WORD})[{SPACES}]*+")
_ASCII_WORD = re.compile(f"[^{SPACES}{ASCII_PUNCTUATION}]++|[^{SPACES}]".encode())
# Longer texts are split as they are read, since few models read far.
_MOST_SPLIT_AT_ONCE = 1024


def _words(text: str) -> Iterable[bytes]:
    if text.isascii() and len(text) <= _MOST_SPLIT_AT_ONCE:
        return _ASCII_WORD.findall(text.encode().lower())
    return (match[1].encode().lower() for match in _WORD_AND_SPACES.finditer(text.lstrip(SPACES)))


class BertTokenizer:
    """Works on UTF-8 bytes, whose `lower` changes only A-Z, as the original does."""

    def __init__(self, vocabulary: Sequence[bytes]) -> None:
        self.size = len(vocabulary)
        self._ids = {piece: index for index, piece in enumerate(vocabulary)}
        self._continuations = {
            piece[2:]: index for piece, index in self._ids.items() if piece.startswith(b"##")
        }
        self._longest_piece = max(map(len, vocabulary))
        self._start, self._end, self._unknown = (
            self._ids.get(token.encode(), 0) for token in _SPECIAL_TOKENS
        )
        self.missing_tokens = [
            token for token in _SPECIAL_TOKENS if token.encode() not in self._ids
        ]

    def encode(self, text: str, length: int) -> tuple[list[int], bool]:
        """At most `length` ids, with [CLS] and [SEP], and whether any of the text was left out."""
        room = length - 2
        pieces: list[int] = []
        for word in _words(text):
            if (piece := self._ids.get(word)) is not None and len(word) <= _LONGEST_WORD_BYTES:
                pieces.append(piece)  # Most need no search.
            else:
                pieces += self._split(word)
            if len(pieces) > room:
                return self.wrap(pieces[:room]), True
        return self.wrap(pieces), False

    def wrap(self, pieces: Sequence[int]) -> list[int]:
        return [self._start, *pieces, self._end]

    def _split(self, word: bytes) -> list[int]:
        if len(word) > _LONGEST_WORD_BYTES:
            return [self._unknown]
        ids, pieces = self._ids, []
        while word:
            for end in range(min(len(word), self._longest_piece), 0, -1):
                if word[:end] in ids:
                    break
            else:
                return [self._unknown]
            pieces.append(ids[word[:end]])
            word, ids = word[end:], self._continuations
        return pieces
