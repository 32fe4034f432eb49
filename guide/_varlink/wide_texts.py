"""Keeps the texts of a long message encoded, until each is needed.

Python stores a string at the width of its widest character. So one emoji in each text makes a
message four times as large once parsed.
"""

import re

from guide._errors import LimitExceeded

_OPEN_STRING = rb'"[^"\\]*+(?:\\.[^"\\]*+)*+'
_STRING, _SPACE = _OPEN_STRING + b'"', rb"[ \t\r\n]*+"
_LIST = rb"\[%b%b(?:%b,%b%b)*+%b\]" % (_SPACE, _STRING, _SPACE, _SPACE, _STRING, _SPACE)
# A string that never closes must match too, or the search would begin again at each of its quotes.
_LIST_OR_STRING = rb'(%b)|%b"?' % (_LIST, _OPEN_STRING)

Span = tuple[int, int]


def is_wide(encoded: bytes) -> bool:
    """Whether this JSON may hold a character that takes more than a byte."""
    if not encoded.isascii():
        return True
    return b"\\" in encoded and encoded.count(b"\\u") > encoded.count(b"\\u00")


def lift_lists(message: bytes, max_text_bytes: int) -> tuple[bytes, list[list[Span]]]:
    """The message with each list of strings replaced by `["N"]`, and the places of list N's."""
    lists: list[list[Span]] = []
    wide_bytes = 0

    def lift(match: re.Match[bytes]) -> bytes:
        nonlocal wide_bytes
        if match.lastindex:
            strings = re.compile(_STRING).finditer(message, *match.span())
            lists.append([string.span() for string in strings])
            return b'["%d"]' % (len(lists) - 1)
        if is_wide(string := match[0]):
            wide_bytes += _least_bytes(message, match.span())
        if wide_bytes > 2 * max_text_bytes:  # No call has more than one text outside a list.
            raise LimitExceeded(
                f"The text is longer than {max_text_bytes:,} bytes. "
                "Send its start, or raise limits.max_text_bytes."
            )
        return string

    return re.sub(_LIST_OR_STRING, lift, message), lists


def string_at(message: bytes, span: Span, max_text_bytes: int) -> bytes:
    """Still encoded. A text that is too long will only be refused, so a narrow one stands in."""
    start, stop = span
    if stop - start > max_text_bytes and _least_bytes(message, span) > max_text_bytes:
        return b'"%b"' % (b"?" * (max_text_bytes + 1))
    return message[start:stop]


def _least_bytes(message: bytes, span: Span) -> int:
    """The string is no shorter than this in UTF-8. An escape gives one byte or more."""
    length = span[1] - span[0] - len('""')
    escaping = message.count(b"\\", *span) + 4 * message.count(b"\\u", *span)
    return max(length - escaping, length // len(r"\u0000"))
