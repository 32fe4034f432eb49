"""What a parser needs in order to be fuzzed. Only the engine needs atheris."""

import json
import shutil
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path

from tools.reference_data import reference_folder

_NEXT_FILE = b"\n--next file--\n"


@dataclass(frozen=True, kw_only=True)
class Harness:
    check: Callable[[bytes, Path], object]
    """Parses one input, with an empty folder to work in."""
    refusals: tuple[type[Exception], ...]
    """The clear errors. Any other that `check` raises is a finding."""
    seeds: Callable[[Path], Iterable[bytes]]
    """Inputs to start from, given a folder to work in. Small ones mutate best."""
    is_json: bool = False
    """Whether to mutate values, since most changes to bytes would only break the syntax."""

    def accepts(self, data: bytes, folder: Path) -> bool:
        shutil.rmtree(folder, ignore_errors=True)
        folder.mkdir()
        try:
            self.check(data, folder)
        except self.refusals:
            return False
        return True


def reference_files(*patterns: str) -> list[bytes]:
    """None where there is no reference data."""
    root = reference_folder()
    return [path.read_bytes() for pattern in patterns for path in sorted(root.glob(pattern))]


def join_files(*contents: bytes) -> bytes:
    """Several files as one input."""
    return _NEXT_FILE.join(contents)


def split_files(data: bytes, *names: str) -> dict[str, bytes]:
    """If the input holds too few, the last ones are missing."""
    return dict(zip(names, data.split(_NEXT_FILE), strict=False))


def write_files(folder: Path, files: Mapping[str, bytes]) -> None:
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content)


def require_plain(description: object) -> None:
    """`guide model inspect --json` must be able to print it."""
    json.dumps(description, allow_nan=False)
