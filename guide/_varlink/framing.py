"""Cuts a stream into messages, each of which ends with a NUL byte."""

import sys
from io import BytesIO

TOO_LONG = b"\0"
"""Stands in for a message that went past the limit. No real message can contain it."""


class Deframer:
    def __init__(self) -> None:
        self.held_bytes = 0
        self._partial = BytesIO()  # Unlike a bytearray, it becomes bytes without a copy.
        self._is_skipping = False

    def feed(self, data: bytes, max_bytes: int = sys.maxsize) -> list[bytes]:
        """The messages that `data` completes.

        One longer than `max_bytes` is reported as soon as that is known, and the rest of it is
        skipped without being kept.
        """
        messages = data.split(b"\0")
        rest = messages.pop()
        may_be_too_long = self.held_bytes + len(data) > max_bytes
        if messages and self._is_skipping:
            self._is_skipping = False
            del messages[0]
        elif messages and self.held_bytes:
            self._partial.write(messages[0])
            messages[0] = self._take_partial()
        if may_be_too_long:
            messages = [each if len(each) <= max_bytes else TOO_LONG for each in messages]

        if rest and not self._is_skipping:
            self.held_bytes += self._partial.write(rest)
            if self.held_bytes > max_bytes:
                messages.append(TOO_LONG)
                self._take_partial()
                self._is_skipping = True
        return messages

    def _take_partial(self) -> bytes:
        partial, self._partial, self.held_bytes = self._partial, BytesIO(), 0
        return partial.getvalue()
