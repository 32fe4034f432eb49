"""Cuts a stream into messages, each of which ends with a NUL byte."""

import sys

TOO_LONG = b"\0"
"""Stands in for a message that went past the limit. No real message can contain it."""


class Deframer:
    def __init__(self) -> None:
        self._partial = bytearray()
        self._is_skipping = False

    @property
    def held_bytes(self) -> int:
        return len(self._partial)

    def feed(self, data: bytes, max_bytes: int = sys.maxsize) -> list[bytes]:
        """The messages that `data` completes.

        One longer than `max_bytes` is reported as soon as that is known, and the rest of it is
        skipped without being kept.
        """
        *endings, rest = data.split(b"\0")
        messages = []
        for ending in endings:
            if self._is_skipping:
                self._is_skipping = False
            elif len(self._partial) + len(ending) > max_bytes:
                messages.append(TOO_LONG)
            else:
                messages.append(b"".join((self._partial, ending)) if self._partial else ending)
            self._partial.clear()

        if rest and not self._is_skipping:
            self._partial += rest
            if len(self._partial) > max_bytes:
                messages.append(TOO_LONG)
                self._partial.clear()
                self._is_skipping = True
        return messages
