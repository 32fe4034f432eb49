"""Reads lines from text as people save it, in constant memory, as soon as they arrive."""

import codecs
import io
from collections.abc import Iterator

_CHUNK_BYTES = 1 << 16
_MARKS = {
    codecs.BOM_UTF32_LE: "utf-32",  # Before UTF-16, whose mark it begins with.
    codecs.BOM_UTF32_BE: "utf-32",
    codecs.BOM_UTF16_LE: "utf-16",
    codecs.BOM_UTF16_BE: "utf-16",
}


def _mark_undecodable(error: UnicodeError) -> tuple[str, int]:
    """A lone surrogate makes the line invalid, without costing the lines around it."""
    if not isinstance(error, UnicodeDecodeError):
        raise error
    return "\udcff", error.end


codecs.register_error("guide.mark", _mark_undecodable)


class LineReader:
    def __init__(self, stream: io.BufferedIOBase, encoding: str | None, max_length: int) -> None:
        """Lines longer than `max_length` characters are cut to one character more than that."""
        self.bytes_read = 0
        self._stream = stream
        self._encoding = encoding
        self._max_length = max_length

    def __iter__(self) -> Iterator[list[str]]:
        """Each list holds the lines that one read completed, without their endings."""
        partial = io.StringIO()
        for text in self._decoded():
            *lines, rest = text.split("\n")
            if lines:
                lines[0], partial = partial.getvalue() + lines[0], io.StringIO()
                yield [self._cleaned(line) for line in lines]
            if partial.tell() <= self._max_length:
                partial.write(rest)
        if last := self._cleaned(partial.getvalue().removesuffix("\x1a")):  # DOS's end mark
            yield [last]

    def _cleaned(self, line: str) -> str:
        # Joined files have a byte order mark at the start of each part.
        return line[: self._max_length + 1].lstrip("\ufeff")

    def _decoded(self) -> Iterator[str]:
        chunk = self._read()
        while 0 < len(chunk) < 4 and b"\n" not in chunk and (more := self._read()):
            chunk += more
        decoder = io.IncrementalNewlineDecoder(
            codecs.getincrementaldecoder(self._encoding or _sniff(chunk))("guide.mark"),
            translate=True,
        )
        while chunk:
            yield decoder.decode(chunk)
            chunk = self._read()
        yield decoder.decode(b"", final=True)

    def _read(self) -> bytes:
        chunk = self._stream.read1(_CHUNK_BYTES)
        self.bytes_read += len(chunk)
        return chunk


def _sniff(start: bytes) -> str:
    for mark, encoding in _MARKS.items():
        if start.startswith(mark):
            return encoding
    # Without a mark, UTF-16 shows in the zero half of every ASCII character.
    even, odd = start[0::2].count(0), start[1::2].count(0)
    if max(even, odd) > len(start) / 8 and min(even, odd) < max(even, odd) / 4:
        return "utf-16-le" if odd > even else "utf-16-be"
    return "utf-8"
