"""Loads a program outside the daemon, where there is no snapshot to say which model it is."""

import contextlib
import hashlib
import os
import shutil
from pathlib import Path

from targets.executor import LoadOptions
from targets.paddle.executor import PaddleModelExecutor
from targets.paddle.formats.reading import files_of, find_program

_MODELS_KEPT = 16


def load_cached(path: Path, cache: Path, num_threads: int) -> PaddleModelExecutor:
    """Lowered graphs are kept in `cache` by the content of their files, if it can be written."""
    program = find_program(path)
    folder = cache / _digest(program)
    try:
        executor = _load_through(folder, program, num_threads)
    except OSError:
        return PaddleModelExecutor(program, LoadOptions(num_threads=num_threads))
    with contextlib.suppress(OSError):  # Another process is tidying too, or it is read-only.
        os.utime(folder)
        for stale in sorted(cache.iterdir(), key=os.path.getmtime)[:-_MODELS_KEPT]:
            shutil.rmtree(stale)
    return executor


def _load_through(folder: Path, program: Path, num_threads: int) -> PaddleModelExecutor:
    """A new entry stays only if it loads, and if the files did not change while they were read."""
    earlier, is_sound = set(folder.glob("*")), False
    try:
        executor = PaddleModelExecutor(
            program, LoadOptions(prepared_folder=folder, num_threads=num_threads)
        )
        is_sound = set(folder.glob("*")) == earlier or _digest(program) == folder.name
    finally:
        if not is_sound:
            shutil.rmtree(folder, ignore_errors=True)
    return executor


def _digest(program: Path) -> str:
    digest = hashlib.sha256()
    for path in files_of(program):
        with path.open("rb") as file:
            digest.update(hashlib.file_digest(file, "sha256").digest())
        digest.update(os.fsencode(path.relative_to(program.parent)) + b"\0")
    return digest.hexdigest()
