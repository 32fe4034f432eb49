"""A loaded model's files. Nothing is found by its path once the load has ended.

The cache may be deleted at any time, which an open file survives. It does not survive being cut or
written over, so whoever is about to use one checks it first.
"""

import errno
import mmap
import os
import weakref
from pathlib import Path


class FileChanged(OSError):
    """A held file is not what was loaded, so the model must be loaded again from a sound copy."""


class HeldFile:
    """Open for as long as this object lives."""

    def __init__(self, path: Path) -> None:
        self.path = path
        """Where it lay. For names and keys, never for reading."""
        self.descriptor = os.open(path, os.O_RDONLY)
        weakref.finalize(self, os.close, self.descriptor)
        self._stamp = self._stamp_now()
        self.size = self._stamp[0]

    def check(self) -> None:
        """Raises FileChanged. Using a map of a cut file would be SIGBUS."""
        if self._stamp_now() != self._stamp:
            raise FileChanged(errno.ESTALE, "It changed while it was in use", str(self.path))

    def alias(self) -> str:
        """A path for a library that takes nothing else."""
        self.check()
        return f"/dev/fd/{self.descriptor}"

    def map(self) -> mmap.mmap:
        """It must not be empty."""
        self.check()
        return mmap.mmap(self.descriptor, self.size, access=mmap.ACCESS_READ)

    def read(self) -> bytes:
        parts, done = [], 0
        while part := os.pread(self.descriptor, self.size - done, done):
            parts.append(part)
            done += len(part)
        self.check()
        return b"".join(parts)

    def _stamp_now(self) -> tuple[int, int, int]:
        # Not the change time, which deleting the file moves too. An alias needs the permissions.
        status = os.fstat(self.descriptor)
        return status.st_size, status.st_mtime_ns, status.st_mode
