"""Caches what is costly to derive from a model, for as long as it can be trusted."""

import contextlib
import hashlib
import json
import platform
import shutil
import tempfile
import time
import zlib
from collections.abc import Callable, Mapping
from functools import cache
from itertools import takewhile
from pathlib import Path

_MANIFEST = "checksums.json"
_UNFINISHED = ".unfinished-"
_ABANDONED_AFTER_S = 3600
# More than one, since two targets may serve the same model with different settings.
_ENTRIES_KEPT = 3
_CPU_FIELDS = ("model name", "flags", "Features", "CPU implementer", "CPU part")


def prepare_once(
    root: Path, kind: str, settings: Mapping[str, object], build: Callable[[Path], None]
) -> Path:
    """The folder that `build` filled, now or earlier. A sound cache is only read.

    `root` belongs to one model. `settings` holds whatever else shapes the result, including the
    runtime's version. Our own code and the CPU are added here.
    """
    key = json.dumps([settings, code_version(), _cpu()], sort_keys=True)
    folder = root / f"{kind}-{hashlib.sha256(key.encode()).hexdigest()[:16]}"
    if _is_sound(folder):
        return folder

    root.mkdir(mode=0o700, parents=True, exist_ok=True)
    _remove_leftovers(root, kind)
    unfinished = Path(tempfile.mkdtemp(prefix=_UNFINISHED, dir=root))
    try:
        build(unfinished)
        (unfinished / _MANIFEST).write_text(json.dumps(_checksums(unfinished)))
        _publish(unfinished, folder)
    finally:
        shutil.rmtree(unfinished, ignore_errors=True)
    return folder


def _publish(unfinished: Path, folder: Path) -> None:
    """If another worker has got there first, its result stands."""
    if _is_sound(folder):
        return
    shutil.rmtree(folder, ignore_errors=True)
    try:
        unfinished.rename(folder)
    except OSError:
        if not _is_sound(folder):
            raise


def _is_sound(folder: Path) -> bool:
    try:
        return bool(json.loads((folder / _MANIFEST).read_bytes()) == _checksums(folder))
    except (OSError, ValueError):
        return False


def _checksums(folder: Path) -> dict[str, int]:
    return {path.name: crc_of(path) for path in folder.iterdir() if path.name != _MANIFEST}


def crc_of(path: Path) -> int:
    crc = 0
    with path.open("rb") as file:
        while block := file.read(1 << 16):
            crc = zlib.crc32(block, crc)
    return crc


def _remove_leftovers(root: Path, kind: str) -> None:
    """Make room for one more entry, and clear up after workers that were killed."""
    with contextlib.suppress(FileNotFoundError):  # Another worker is doing the same.
        entries = sorted(root.glob(f"{kind}-*"), key=lambda path: -path.stat().st_mtime)
        abandoned = [
            path
            for path in root.glob(f"{_UNFINISHED}*")
            if time.time() - path.stat().st_mtime > _ABANDONED_AFTER_S
        ]
        for path in entries[_ENTRIES_KEPT - 1 :] + abandoned:
            shutil.rmtree(path, ignore_errors=True)


@cache
def code_version() -> list[int]:
    """Checksums of this package's source. Unlike a release number, they follow every edit."""
    return [crc_of(path) for path in sorted(Path(__file__).parent.rglob("*.py"))]


@cache
def _cpu() -> list[str]:
    """Runtimes choose kernels by the CPU, and a home folder may be shared between machines."""
    try:
        with open("/proc/cpuinfo") as file:
            first_core = takewhile(str.strip, file)
            details = [line for line in first_core if line.startswith(_CPU_FIELDS)]
    except OSError:
        details = [platform.processor()]
    return [platform.machine(), *details]
