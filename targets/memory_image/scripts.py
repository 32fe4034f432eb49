"""Tells characters' scripts and code pages by table, from their first bytes, without decoding."""

import numpy as np
from numpy.typing import NDArray

SCRIPT_IDS = 12

_PAGE_BITS = 7
# A character's length in bytes, its least and greatest code point, and the script's id.
_SCRIPT_RANGES = [
    (2, 0x370, 0x3FF, 5),
    (2, 0x400, 0x4FF, 6),
    (2, 0x590, 0x5FF, 7),
    (2, 0x600, 0x6FF, 8),
    (3, 0x1100, 0x11FF, 9),
    (3, 0x3041, 0x309F, 10),
    (3, 0x30A0, 0x30FF, 11),
]

# Every table is indexed by the low six bits of a character's second byte, and then by its first.
_KEY_BITS = np.array(0x3FFF, np.uint32)
_SECOND, _FIRST = np.divmod(np.arange(int(_KEY_BITS) + 1), 256)
_LENGTHS = np.digitize(_FIRST, [0, 0xC0, 0xE0, 0xF0])
# A three-byte character's lacks its last six bits, and all longer characters count as U+FFFF.
_CODE_POINTS = np.choose(
    _LENGTHS - 1,
    [_FIRST & 0x7F, (_FIRST & 0x1F) << 6 | _SECOND, (_FIRST & 0x0F) << 12 | _SECOND << 6, 0xFFFF],
)
_PAGES: NDArray[np.uint16] = (_CODE_POINTS >> _PAGE_BITS).astype(np.uint16)


def _script_table() -> NDArray[np.uint8]:
    """With a column for the third byte's low six bits. Outside the ranges, the id is the length."""
    table = _LENGTHS.astype(np.uint8)[:, None].repeat(64, axis=1)
    for length, least, greatest, script in _SCRIPT_RANGES:
        is_near = (least & ~63 <= _CODE_POINTS) & (greatest >= _CODE_POINTS)
        keys = np.flatnonzero(is_near & (length == _LENGTHS))
        points = _CODE_POINTS[keys, None] | np.arange(64) * (length == 3)
        table[keys] = np.where((least <= points) & (points <= greatest), script, table[keys])
    return table


_SCRIPTS = _script_table()


def code_pages(first_words: NDArray[np.uint32]) -> NDArray[np.uint16]:
    """Which run of 128 code points each character is in. A word is its first four bytes."""
    return _PAGES.take(first_words & _KEY_BITS)


def relevant_scripts(first_words: NDArray[np.uint32]) -> NDArray[np.uint8]:
    return _SCRIPTS.take((first_words & _KEY_BITS) << 6 | first_words >> 16 & 63)
