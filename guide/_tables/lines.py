"""Reads lines from text as people save it, in constant memory, as soon as they arrive."""

import codecs
import io
import json
import os
import re
import sys
import unicodedata
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import cast

from guide._tables import UnreadableFile

# Far past any text limit that fits a message, so that cutting a line never hides a refusal.
MAX_LINE_LENGTH = 64 << 20

_CHUNK_BYTES = 1 << 16
_MARKED = ("utf-8-sig", "utf-16", "utf-32")
_NOT_TEXT = {
    b"PK\x03\x04": "a workbook or a zip archive. Save it as CSV, or unpack it",
    b"\xd0\xcf\x11\xe0": "an Excel or Word document. Save it as CSV or plain text",
    b"\x1f\x8b": "compressed with gzip. Unpack it first",
    b"%PDF-": "a PDF document. Save its text as plain text",
    b"PAR1\x15": "a Parquet file. Export it as CSV or JSON Lines",
    b"\x93NUMPY": "a numpy array, not text",
}
_UNDECODABLE = re.compile("[\udc00-\udcff]")


def _mark_undecodable(error: UnicodeError) -> tuple[str, int]:
    """A lone surrogate makes the line invalid, without costing the lines around it."""
    if not isinstance(error, UnicodeDecodeError):
        raise error
    undecodable = error.object[error.start : error.end]
    return "".join(chr(0xDC00 | byte) for byte in undecodable), error.end


def _restore_undecodable(error: UnicodeError) -> tuple[bytes, int]:
    if not isinstance(error, UnicodeEncodeError):
        raise error
    return bytes(ord(mark) & 0xFF for mark in error.object[error.start : error.end]), error.end


codecs.register_error("guide.mark", _mark_undecodable)
codecs.register_error("guide.restore", _restore_undecodable)


def as_utf8(text: str) -> bytes:
    """Bytes that could not be decoded go back as they came."""
    return text.encode(errors="guide.restore")


def lookalike_note(line: int, text: str) -> str | None:
    """Texts are never changed, since a model must answer as it does to any other caller."""
    if "\xa0" in text:
        return f"Line {line} has no-break spaces, which some models do not take for spaces."
    if not unicodedata.is_normalized("NFC", text):
        return f"Line {line} has characters that are not in NFC form, which some models misread."
    return None


class LineReader:
    def __init__(self, stream: io.BufferedIOBase, name: str, encoding: str | None = None) -> None:
        self.name = name
        self.encoding = encoding
        """Known once reading has begun."""
        self.bytes_read = 0
        self._stream = stream

    @property
    def size(self) -> int:
        """In bytes. 0 for a pipe."""
        return os.fstat(self._stream.fileno()).st_size

    @property
    def is_typed(self) -> bool:
        return self._stream.isatty()

    def __iter__(self) -> Iterator[str]:
        return (line for lines in self.as_they_arrive() for line in lines)

    def as_they_arrive(self) -> Iterator[list[str]]:
        """Each list holds the lines that one read completed, with their endings."""
        partial = io.StringIO(newline="")
        for text in self._decoded():
            lines = io.StringIO(text, newline="").readlines()
            rest = lines.pop() if lines and not text.endswith(("\n", "\r")) else ""
            if lines:
                lines[0], partial = partial.getvalue() + lines[0], io.StringIO(newline="")
                # Joined files have a byte order mark at the start of each part.
                yield [line.lstrip("\ufeff") for line in lines]
            if partial.tell() <= MAX_LINE_LENGTH:
                partial.write(rest)
        if last := partial.getvalue().lstrip("\ufeff").removesuffix("\x1a"):  # DOS's end mark
            yield [last]

    def encoding_problem(self, text: str) -> str | None:
        """What to tell the user, if `text` holds bytes that could not be decoded."""
        if text.isascii() or not _UNDECODABLE.search(text):
            return None
        encoding = (self.encoding or "").removesuffix("-sig").upper()
        return f"It is not valid {encoding}. Name the file's encoding, as in --encoding cp1252."

    def _decoded(self) -> Iterator[str]:
        chunk = self._read()
        while 0 < len(chunk) < 4 and b"\n" not in chunk and (more := self._read()):
            chunk += more
        for magic, kind in _NOT_TEXT.items():
            if chunk.startswith(magic):
                raise UnreadableFile(f"{self.name} is {kind}.")
        found = json.detect_encoding(chunk)
        self.encoding = found if found in _MARKED else self.encoding or _unmarked_encoding(chunk)
        # This holds back a final CR, so that CRLF is one ending wherever a read stops.
        decoder = io.IncrementalNewlineDecoder(
            codecs.getincrementaldecoder(self.encoding)("guide.mark"), translate=False
        )
        try:
            while chunk:
                yield decoder.decode(chunk)
                chunk = self._read()
            yield decoder.decode(b"", final=True)
        except UnicodeError:
            raise UnreadableFile(
                f"{self.name} cannot be read as {self.encoding}. Try without --encoding."
            ) from None

    def _read(self) -> bytes:
        try:
            chunk = self._stream.read1(_CHUNK_BYTES)
        except OSError as error:
            raise UnreadableFile(f"{self.name} cannot be read: {error.strerror}.") from None
        self.bytes_read += len(chunk)
        return chunk


@contextmanager
def open_lines(path: Path | None, encoding: str | None) -> Iterator[LineReader]:
    """With no path, or `-`, it reads standard input."""
    if path is None or str(path) == "-":
        yield LineReader(cast(io.BufferedIOBase, sys.stdin.buffer), "The input", encoding)
    else:
        with path.open("rb") as stream:
            yield LineReader(stream, str(path), encoding)


def read_lines(path: Path, encoding: str | None) -> list[str]:
    """A whole file, without line endings or the blank lines at its end. Raises UnreadableFile."""
    with open_lines(path, encoding) as reader:
        lines = [line.rstrip("\r\n") for line in reader]
    for number, line in enumerate(lines, 1):
        if problem := reader.encoding_problem(line):
            raise UnreadableFile(f"{path}, line {number}: {problem}")
    while lines and not lines[-1].strip(" \t"):
        lines.pop()
    return lines


def _unmarked_encoding(start: bytes) -> str:
    """By the zero halves of UTF-16's ASCII. Unlike JSON, a text may start with any character."""
    even, odd = start[0::2].count(0), start[1::2].count(0)
    if max(even, odd) > len(start) / 8 and min(even, odd) < max(even, odd) / 4:
        return "utf-16-le" if odd > even else "utf-16-be"
    return "utf-8"
