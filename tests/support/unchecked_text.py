"""Some of Android's golden inputs are not UTF-8, which no caller of ours can send."""

import re

import numpy as np

from targets.memory_image.tokens import LONGEST_NGRAM, Characters, TokenBatch

_BLOCK = 16
_UNCHECKED_CHARACTER = re.compile(
    rb"[\x01-\xbf]|[\xc0-\xdf].|[\xe0-\xef]..|[\xf0-\xff]...|(?P<stop>.+)", re.DOTALL
)


def lay_out_unchecked(text: bytes) -> TokenBatch:
    """Bytes that may not be UTF-8, as Android reads them: by trusting each character's first."""
    found = [match[0] for match in _UNCHECKED_CHARACTER.finditer(text) if not match["stop"]]
    kept = [item if len(item) > 1 or item.isalpha() else b" " for item in found]
    characters: list[bytes] = []
    for previous, current in zip([b" ", *kept], [*kept, b" "], strict=True):
        if current != b" ":
            characters += [b"^", current] if previous == b" " else [current]
        elif previous != b" ":
            characters.append(b"$")
    characters += [b" "] * (_BLOCK - len(characters) % _BLOCK + LONGEST_NGRAM)
    offsets = np.cumsum([0, *map(len, characters[:-1])])
    data = np.frombuffer(b"".join(characters), np.uint8)
    token_bytes = sum(len(item) for item in kept if item != b" ")
    return TokenBatch(Characters(data, offsets, _BLOCK), [0], [token_bytes])
