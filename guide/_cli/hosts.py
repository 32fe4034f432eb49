"""Finds hosts in what people have: URLs, and tables that hold other things too."""

import re
import unicodedata
from collections.abc import Sequence
from itertools import islice
from pathlib import Path
from urllib.parse import urlsplit

from guide._tables.errors import UnreadableFile
from guide._tables.opening import open_lines, read_table
from guide._tables.table import SAMPLE_LINES, Row

_MAX_HOST_LENGTH = 253
_AUTHORITY = re.compile(r"([a-zA-Z][a-zA-Z0-9+.-]*:)?//")
_PLAIN_HOST = re.compile(rf"[a-z0-9._-]{{1,{_MAX_HOST_LENGTH}}}")
_HOSTLESS = re.compile(r"(about|blob|data|javascript|mailto|tel|view-source):", re.IGNORECASE)
_HEADINGS = {"domain", "domains", "host", "hosts", "hostname", "origin", "site", "url", "urls"}
_TOP_LEVEL = re.compile(r"\.[a-z][a-z0-9-]+\.?$")  # Tells a host from a rank, a price or a word.


def host_of(text: str) -> str | None:
    """The host as a browser would have it, from itself or a URL."""
    text = text.strip()
    if _PLAIN_HOST.fullmatch(text):  # Nearly every row of a ranking, and urlsplit is slow.
        return text
    # urlsplit would drop a tab, and join two cells into one host.
    if "\t" in text or _HOSTLESS.match(text):
        return None
    text = text.replace("\\", "/")
    try:
        host = urlsplit(text if _AUTHORITY.match(text) else f"//{text}").hostname or ""
        host = host if host.isascii() else ".".join(map(_in_ascii, host.split(".")))
    except ValueError:
        return None
    is_host = len(host) <= _MAX_HOST_LENGTH and host.isprintable() and not set(host) & set(' ,;"')
    return host if host and is_host else None


def _in_ascii(label: str) -> str:
    # Python's IDNA is that of 2003, which respells two letters that browsers now keep.
    if set(label) & set("ßς"):
        return "xn--" + unicodedata.normalize("NFKC", label).encode("punycode").decode()
    return label.encode("idna").decode()


def starts_with_heading(file: Path, encoding: str | None) -> bool:
    """Above a lone column, only its wording tells a heading from a host."""
    return any(
        len(row.cells) == 1 and row.cells[0].strip().lower() in _HEADINGS
        for row in _sample_of(file, encoding, has_header=False)[1][:1]
    )


def column_of_hosts(file: Path, encoding: str | None, has_header: bool | None) -> str | None:
    """Its number, if the file starts like a table in which exactly one column holds hosts."""
    columns, rows = _sample_of(file, encoding, has_header)

    def holds_hosts(column: int) -> bool:
        cells = [cell for row in rows if (cell := row.cells[column].strip())]
        return sum(bool(_TOP_LEVEL.search(host_of(cell) or "")) for cell in cells) > len(cells) / 2

    found = list(filter(holds_hosts, columns))
    return str(found[0] + 1) if len(found) == 1 < len(columns) else None


def _sample_of(
    file: Path, encoding: str | None, has_header: bool | None
) -> tuple[Sequence[int], list[Row]]:
    """The columns in use and the first rows, or nothing if the file is no table."""
    if not file.is_file():  # A pipe cannot be read twice.
        return [], []
    try:
        with open_lines(file, encoding) as reader:
            table = read_table(reader, has_header=has_header)
            return table.in_use, list(islice(table.rows(), SAMPLE_LINES))
    except UnreadableFile:
        return [], []
