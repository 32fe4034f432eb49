"""Private copies of loaded models, by digest, which any number of processes may share.

The daemon's store has one owner, so this is a folder of its own in the cache. An entry holds the
`model`, what was `prepared` from it, and two locks. Whoever uses it shares the `lease`, and whoever
changes it holds the `turn`.
"""

import atexit
import hashlib
import mmap
import os
import shutil
import tempfile
import time
import weakref
from collections.abc import Mapping, Sequence
from contextlib import AbstractContextManager, suppress
from functools import cache
from pathlib import Path
from pickle import PickleBuffer
from typing import Any, SupportsIndex

from guide import _posix
from guide._paths import Paths
from model_cache.checksums import sums_in
from model_cache.deliver import unpacked
from model_cache.delivery import Delivery, DeliveryLimits
from model_cache.errors import Refused
from model_cache.intake import SnapshotInfo, digest_of

Files = Mapping[str, bytes | mmap.mmap | memoryview]

_SPARE_BYTES, _SPARE_ENTRIES = 1 << 30, 16
_ABANDONED_AFTER_SECONDS = 3600
# A map costs a file descriptor, and a delivery may hold thousands of small files.
_LEAST_MAPPED_BYTES = 1 << 18


class Snapshot:
    """A model's files. They are held open, so that it can always be pickled or stored again."""

    def __init__(self, digest: str, files: Files, root: Path | None = None) -> None:
        self.digest = digest
        self._files = files
        self._root = root
        self._entry = Path()
        self._lease: _Lease | None = None

    @property
    def folder(self) -> Path:
        return self._entry / "model"

    @property
    def prepared_folder(self) -> Path:
        return self._entry / "prepared"

    @property
    def is_stored(self) -> bool:
        """False after unpickling, and after the cache has been deleted."""
        return self._lease is not None and self._lease.is_valid

    def locked(self) -> AbstractContextManager[None]:
        return _posix.locked(self._entry / "turn")

    def discard(self) -> None:
        """Take it out of the store, unless another uses it."""
        self._lease = None
        _evict(self._entry)

    def __reduce_ex__(self, protocol: SupportsIndex) -> tuple[Any, ...]:
        # From protocol 5, a pickler such as Ray's takes the maps as they are, with no copy.
        wrap = PickleBuffer if int(protocol) >= 5 else bytes
        return Snapshot, (self.digest, {name: wrap(data) for name, data in self._files.items()})

    def store(self, draft: Path | None = None) -> None:
        """Unless a sound copy is there, move the folder `draft` in, or write the files held."""
        self._entry = (self._root or _root()) / self.digest
        lease = _Lease(self._entry)
        if not self._is_intact():
            with self.locked():
                if not self._is_intact():
                    shutil.rmtree(self.folder, ignore_errors=True)
                    fill = draft.rename if draft else self._write
                    fill(self.folder)
                    _tidy(self._entry.parent)
        self.prepared_folder.mkdir(exist_ok=True)
        self._files = {
            path.relative_to(self.folder).as_posix(): _hold(path)
            for path in sorted(self.folder.rglob("*"))
            if path.is_file()
        }
        self._lease = lease

    def _is_intact(self) -> bool:
        try:
            sums = sums_in(self.folder)
        except FileNotFoundError:  # Another process is replacing it.
            return False
        return bool(sums) and digest_of(sums) == self.digest  # No files hash as an empty one does.

    def _write(self, folder: Path) -> None:
        for name, data in self._files.items():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / name).write_bytes(data)
        if not self._is_intact():
            raise Refused("its copy was damaged on the way here. Load it again from its files.")


def take(
    delivery: Delivery, limits: DeliveryLimits, root: Path | None = None
) -> tuple[Snapshot, SnapshotInfo]:
    """Into the usual store, unless given another's `root`. Raises Refused or OSError."""
    with unpacked(delivery, limits, _scratch_in(root or _root())) as (draft, info):
        snapshot = Snapshot(info.digest, {}, root)
        snapshot.store(draft)
    return snapshot, info


def take_files(folder: Path, paths: Sequence[Path]) -> Snapshot:
    """Only these of a folder's files, just as they are. Raises OSError."""
    files = {path.relative_to(folder).as_posix(): path.read_bytes() for path in paths}
    sums = {name: hashlib.sha256(data).hexdigest() for name, data in files.items()}
    snapshot = Snapshot(digest_of(sums), files)
    snapshot.store()
    return snapshot


class _Lease:
    """Keeps an entry from being evicted, for as long as this object lives."""

    def __init__(self, entry: Path) -> None:
        self._path = str(entry / "lease")
        while not self._take(entry):
            pass  # It was evicted just then.

    @property
    def is_valid(self) -> bool:
        try:
            return os.path.samestat(os.stat(self._path), self._identity)
        except OSError:
            return False

    def _take(self, entry: Path) -> bool:
        entry.mkdir(exist_ok=True)
        try:
            descriptor = os.open(self._path, os.O_RDWR | os.O_CREAT, 0o600)
        except FileNotFoundError:
            return False
        weakref.finalize(self, os.close, descriptor)
        _posix.wait_for_shared_lock(descriptor)
        os.utime(descriptor)  # Entries go least recently used first.
        self._identity = os.fstat(descriptor)
        return self.is_valid


def _hold(path: Path) -> bytes | mmap.mmap:
    if path.stat().st_size < _LEAST_MAPPED_BYTES:
        return path.read_bytes()
    with path.open("rb") as file:
        return mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)


def _root() -> Path:
    paths = Paths.find()
    root = paths.cache / "in-process"
    with suppress(OSError):
        for folder in filter(None, (paths.home, paths.cache, root)):
            folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    return root if root.is_dir() and os.access(root, os.W_OK) else _temporary_root()


@cache
def _temporary_root() -> Path:
    """For a container or a cluster's node, whose home cannot be written."""
    root, owner = tempfile.mkdtemp(prefix="guide-"), os.getpid()

    @atexit.register
    def remove() -> None:
        if os.getpid() == owner:
            shutil.rmtree(root, ignore_errors=True)

    return Path(root)


def _scratch_in(root: Path) -> Path:
    (root / "scratch").mkdir(mode=0o700, parents=True, exist_ok=True)
    return root / "scratch"


def _tidy(root: Path) -> None:
    """Evict what nobody uses, beyond the latest few, and what killed processes left."""
    with suppress(FileNotFoundError):  # Another process is doing the same.
        leases = sorted(root.glob("*/lease"), key=os.path.getmtime, reverse=True)
        total = 0
        for rank, entry in enumerate(lease.parent for lease in leases):
            total += sum(path.stat().st_size for path in entry.rglob("*"))
            if total > _SPARE_BYTES or rank >= _SPARE_ENTRIES:
                _evict(entry)
        for draft in _scratch_in(root).iterdir():
            if time.time() - draft.stat().st_mtime > _ABANDONED_AFTER_SECONDS:
                shutil.rmtree(draft, ignore_errors=True)


def _evict(entry: Path) -> None:
    with suppress(OSError):
        if (lock := _posix.try_lock(entry / "lease")) is None:
            return
        # Moved away first, so that a newcomer finds all of the entry or none.
        with open(lock), tempfile.TemporaryDirectory(dir=_scratch_in(entry.parent)) as trash:
            if os.path.samestat(os.fstat(lock), os.stat(entry / "lease")):
                entry.rename(Path(trash, "entry"))
