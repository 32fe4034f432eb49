"""`SHA256SUMS`, with which a folder says when it is whole."""

import hashlib
import json
import posixpath
import re
from collections.abc import Mapping
from pathlib import Path

from model_cache.errors import Incomplete, Refused
from model_cache.leftovers import is_leftover

CHECKSUMS = "SHA256SUMS"

_GNU_LINE = re.compile(r"(?P<sum>[0-9a-fA-F]{64})[ \t]+\*?(?P<name>.+)")
_BSD_LINE = re.compile(r"SHA256 ?\((?P<name>.+)\) ?= (?P<sum>[0-9a-fA-F]{64})")


def sha256_of(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def sums_in(folder: Path) -> dict[str, str]:
    """The SHA-256 of every file under `folder`, by relative name."""
    files = (path for path in folder.rglob("*") if path.is_file())
    return {path.relative_to(folder).as_posix(): sha256_of(path) for path in files}


def format_sums(sums: Mapping[str, str]) -> bytes:
    lines = (f"{sums[name]}  {name}\n" for name in sorted(sums))
    return "".join(lines).encode(errors="surrogateescape")


def parse_sums(content: bytes) -> dict[str, str]:
    encoding = json.detect_encoding(content)  # PowerShell's redirection writes UTF-16.
    # A name may be any bytes. Only UTF-8 can carry those, and the others may be cut mid-character.
    text = content.decode(encoding, "surrogateescape" if "utf-8" in encoding else "replace")
    sums = {}
    for number, line in enumerate(map(str.strip, text.splitlines()), 1):
        if not line or line.startswith("#"):
            continue
        match = _GNU_LINE.fullmatch(line) or _BSD_LINE.fullmatch(line)
        if match is None:
            raise Refused(
                f"line {number} of {CHECKSUMS} is not a checksum and a file name. "
                f"Write it with `sha256sum * > {CHECKSUMS}`."
            )
        name = posixpath.normpath(match["name"].replace("\\", "/"))
        if name != CHECKSUMS and not any(map(is_leftover, name.split("/"))):
            sums[name] = match["sum"].lower()
    if not sums:
        raise Incomplete(f"waiting for {CHECKSUMS} to list the model's files.")
    return sums


def verify_sums(listed: Mapping[str, str], actual: Mapping[str, str]) -> None:
    if missing := sorted(listed.keys() - actual.keys()):
        raise Incomplete(f"waiting for {', '.join(missing)}, which {CHECKSUMS} lists.")
    if differing := sorted(name for name in listed if listed[name] != actual[name]):
        raise Incomplete(
            f"waiting for {', '.join(differing)} to match {CHECKSUMS}. "
            "If the copy has finished, it is damaged: copy it again."
        )
