"""Snapshots: private copies of models, named by digest and never written twice.

The cache may be deleted at any time. Snapshots that must outlive it, such as the last good one,
are also linked into a second folder. Every method blocks, and may be called from any thread.
Each snapshot has a lock of its own, so that hashing or copying a large one delays no other.
"""

import errno
import os
import shutil
import tempfile
import threading
from collections.abc import Callable, Iterator, Set
from contextlib import contextmanager, suppress
from pathlib import Path
from weakref import WeakValueDictionary

from model_cache.checksums import sums_in
from model_cache.delivery import stamp_at
from model_cache.durable import publish_folder
from model_cache.errors import SnapshotLost
from model_cache.intake import SnapshotInfo, digest_of

FORMAT = "v1"


class SnapshotStore:
    def __init__(self, cache: Path, state: Path) -> None:
        """Only one store may be open on these folders."""
        self._cached = _snapshots_in(cache)
        self._prepared = cache / FORMAT / "prepared"
        self._kept = _snapshots_in(state)
        self._locks: WeakValueDictionary[str, threading.RLock] = WeakValueDictionary()
        self._finding_lock = threading.Lock()
        self._verified: dict[str, object] = {}
        for store in (self._cached, self._kept):
            shutil.rmtree(_scratch_for(store), ignore_errors=True)

    def add(self, fill: Callable[[Path], SnapshotInfo]) -> SnapshotInfo:
        """`fill` puts a model's files in the new folder that it is given, as `take_in` does."""
        with _draft_for(self._cached) as draft:
            snapshot = fill(draft)
            with self._lock_for(snapshot.digest):
                if not self._is_intact(self._cached, snapshot.digest):
                    _publish(draft, self._cached / snapshot.digest)
                    self._remember_intact(self._cached / snapshot.digest)
        return snapshot

    def open(self, digest: str) -> Path:
        """The folder that holds a snapshot's files, known to be undamaged."""
        with self._lock_for(digest):
            if not self._is_intact(self._cached, digest):
                if not self._is_intact(self._kept, digest):
                    raise SnapshotLost(digest)
                try:
                    _link(self._kept / digest, self._cached / digest)
                except OSError:  # The cache's disk is full.
                    return self._kept / digest
            with suppress(OSError):
                os.utime(self._cached / digest)  # Garbage goes least recently used first.
        return self._cached / digest

    def prepared_folder(self, digest: str) -> Path | None:
        """Where work derived from a snapshot may be cached. It goes when the snapshot does."""
        folder = self._prepared / digest
        try:
            folder.mkdir(parents=True, exist_ok=True)
        except OSError:
            return None
        return folder

    def keep(self, digest: str) -> None:
        """Make a snapshot outlive the cache."""
        with self._lock_for(digest):
            if not self._is_intact(self._kept, digest):
                _link(self.open(digest), self._kept / digest)

    def collect_garbage(self, *, needed: Set[str], useful: Set[str], max_bytes: int) -> None:
        """Keep the `needed` snapshots, and the `useful` ones that fit the cap. Delete the rest."""
        for digest in _names_in(self._kept) - needed:
            with self._lock_for(digest):
                _discard(self._kept / digest)
        for digest in needed - _names_in(self._kept):
            with suppress(SnapshotLost, OSError):  # Its next load will say so.
                self.keep(digest)
        spare = (_names_in(self._cached) | _names_in(self._prepared)) - needed
        for digest in spare - useful:
            self._evict(digest)
        excess = self.total_bytes() - max_bytes
        for digest in sorted(spare & useful, key=self._last_used):
            if excess <= 0:
                break
            excess -= self.bytes_of(digest)
            self._evict(digest)

    def bytes_of(self, digest: str) -> int:
        return _disk_bytes(self._cached / digest, self._kept / digest, self._prepared / digest)

    def total_bytes(self) -> int:
        return _disk_bytes(self._cached, self._kept, self._prepared)

    def _lock_for(self, digest: str) -> "threading.RLock":
        with self._finding_lock:
            return self._locks.setdefault(digest, threading.RLock())

    def _evict(self, digest: str) -> None:
        with self._lock_for(digest):
            _discard(self._cached / digest)
            shutil.rmtree(self._prepared / digest, ignore_errors=True)
            for store in (self._cached, self._kept):
                self._verified.pop(str(store / digest), None)

    def _last_used(self, digest: str) -> float:
        try:
            return (self._cached / digest).stat().st_mtime
        except OSError:
            return 0

    def _is_intact(self, store: Path, digest: str) -> bool:
        """Hashes the snapshot, unless it is untouched since it last was."""
        folder = store / digest
        if self._verified.get(str(folder)) == _stamps(folder):
            return True
        try:
            if digest_of(sums_in(folder)) != digest:
                return False
        except OSError as error:
            if error.errno in (errno.EMFILE, errno.ENFILE, errno.ENOMEM):
                raise
            return False
        self._remember_intact(folder)
        return True

    def _remember_intact(self, folder: Path) -> None:
        self._verified[str(folder)] = _stamps(folder)


def find_snapshot(cache: Path, state: Path, digest: str) -> Path | None:
    """For other processes than the store's, which may only read. The files are not verified."""
    places = (_snapshots_in(root) / digest for root in (cache, state))
    return next((place for place in places if place.is_dir()), None)


def _snapshots_in(root: Path) -> Path:
    return root / FORMAT / "snapshots"


def _stamps(folder: Path) -> object:
    return {path: stamp_at(path) for path in folder.rglob("*")}


def _names_in(store: Path) -> set[str]:
    try:
        return set(os.listdir(store))
    except FileNotFoundError:
        return set()


def _scratch_for(store: Path) -> Path:
    return store.with_name("scratch")


@contextmanager
def _draft_for(store: Path) -> Iterator[Path]:
    """A path that can be renamed onto `store`. Whatever stays there is deleted."""
    scratch = _scratch_for(store)
    scratch.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=scratch, ignore_cleanup_errors=True) as folder:
        yield Path(folder, "draft")


def _publish(draft: Path, path: Path) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    _discard(path)
    publish_folder(draft, path)


def _discard(snapshot: Path) -> None:
    # A half-deleted snapshot fails its digest, and deleting needs no free space.
    shutil.rmtree(snapshot, ignore_errors=True)


def _link(snapshot: Path, path: Path) -> None:
    with _draft_for(path.parent) as draft:
        for file in snapshot.rglob("*"):
            if file.is_file():
                copy = draft / file.relative_to(snapshot)
                copy.parent.mkdir(parents=True, exist_ok=True)
                try:
                    os.link(file, copy)
                except OSError:  # Another file system, or one without hard links.
                    shutil.copyfile(file, copy)
        _publish(draft, path)


def _disk_bytes(*folders: Path) -> int:
    """Counts linked files once."""
    sizes = {}
    for folder in folders:
        for parent, _, names in os.walk(folder):
            for name in names:
                try:
                    status = os.stat(os.path.join(parent, name))
                except FileNotFoundError:
                    continue
                sizes[status.st_dev, status.st_ino] = status.st_size
    return sum(sizes.values())
