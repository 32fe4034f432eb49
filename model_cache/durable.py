"""Writes that a crash or a power cut leaves either undone or complete, and complete on return."""

import errno
import math
import os
import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

NO_ROOM = (errno.ENOSPC, errno.EDQUOT)
# A worker may nest folders more deeply than a path can name, or Python can recurse.
_LONGEST_RELATIVE_PATH = 400


@contextmanager
def replacing(path: Path, mode: int = 0o666) -> Iterator[BinaryIO]:
    """A file that takes the place of `path` once it is whole."""
    draft = path.with_name(f".{secrets.token_hex(8)}.tmp")
    try:
        with open(draft, "xb", opener=lambda name, flags: os.open(name, flags, mode)) as file:
            yield file
        _flush(draft)
        rename(draft, path)
    except OSError as error:
        if error.filename in (None, draft, str(draft)):  # It would name nothing that users know.
            error.filename, error.filename2 = str(path), None
        raise
    finally:
        with suppress(OSError):
            draft.unlink()


def write_file(path: Path, content: bytes, mode: int = 0o666) -> None:
    """As `replacing`, with any folders that it needs."""
    make_folder(path.parent)
    with replacing(path, mode) as file:
        file.write(content)


def publish_folder(draft: Path, path: Path) -> None:
    """Rename a finished folder into place. Raises OSError if something is already there."""
    for written in [*draft.rglob("*"), draft]:
        _flush(written)
    rename(draft, path)


def rename(old: Path, new: Path) -> None:
    old.replace(new)
    flush_folder(new.parent)


def make_folder(folder: Path) -> None:
    if not folder.is_dir():
        make_folder(folder.parent)
        folder.mkdir(exist_ok=True)
        flush_folder(folder.parent)


def flush_folder(folder: Path) -> None:
    try:
        _flush(folder)
    except OSError as error:
        # Some file systems cannot, and a folder may let us write but not read.
        if error.errno not in (errno.EINVAL, errno.ENOTSUP, errno.EACCES):
            raise


def discard(top: Path) -> None:
    """Delete what can be of something of our own, whatever it has become. Follows no link."""
    too_deep: list[Path] = []

    def delete(path: Path) -> None:
        with suppress(OSError):
            if path.is_symlink() or not path.is_dir():
                path.unlink()
                return
            path.chmod(0o700)
            if len(str(path)) > len(str(top)) + _LONGEST_RELATIVE_PATH:
                too_deep.append(path.rename(top / secrets.token_hex(8)))
                return
            for entry in path.iterdir():
                delete(entry)
            path.rmdir()

    delete(top)
    while too_deep:
        delete(too_deep.pop())
    with suppress(OSError):
        top.rmdir()


def free_bytes(place: Path) -> float:
    """Infinite for a file system that does not say, as many network ones do not."""
    usage = shutil.disk_usage(place)
    return usage.free if usage.total else math.inf


def require_room(place: Path, size: int) -> None:
    """Finding out by writing would fill the disk for every other program too."""
    if (free := free_bytes(place)) < size:
        lack = f"it needs {size:,} bytes, and {free:,.0f} are free"
        raise OSError(errno.ENOSPC, f"{os.strerror(errno.ENOSPC)}: {lack}", str(place))


def _flush(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
