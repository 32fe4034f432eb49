"""What can go wrong around a daemon. Each fault lasts for its `with` block, or else for good."""

import os
import random
import shutil
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import psutil

from guide._paths import Paths
from tools.soak.callers import Callers


@dataclass(frozen=True)
class Scene:
    paths: Paths
    callers: Callers
    chance: random.Random


Fault = Callable[[Scene], AbstractContextManager[str | None]]
"""Gives what it did, or None if there was nothing to harm. A `place` is a field of Paths."""


def daemons(paths: Paths) -> list[psutil.Process]:
    """Clients start them, so they are known only by the home that they are given."""
    return [
        process
        for process in psutil.process_iter(["cmdline", "environ"])
        if "guide._daemon" in (process.info["cmdline"] or ())
        and (process.info["environ"] or {}).get("GUIDE_HOME") == str(paths.home)
    ]


def _workers(paths: Paths) -> list[psutil.Process]:
    with suppress(psutil.NoSuchProcess):
        return [child for daemon in daemons(paths) for child in daemon.children()]
    return []


@contextmanager
def _signalled(
    find: Callable[[Paths], list[psutil.Process]], scene: Scene, *, is_kill: bool
) -> Iterator[str | None]:
    if not (processes := find(scene.paths)):
        yield None
        return
    process = scene.chance.choice(processes)
    with suppress(psutil.NoSuchProcess):
        process.kill() if is_kill else process.suspend()
    try:
        yield f"{'killed' if is_kill else 'froze'} one of the {find.__name__.lstrip('_')}"
    finally:
        with suppress(psutil.NoSuchProcess):
            process.resume()


kill_the_daemon = partial(_signalled, daemons, is_kill=True)


@contextmanager
def _fork(scene: Scene) -> Iterator[str]:
    scene.callers.fork()
    yield "forked the callers"


@contextmanager
def _second_loop(scene: Scene) -> Iterator[str]:
    scene.callers.ask_in_a_new_loop()
    yield "used a client in a second loop"


@contextmanager
def _full_disk(place: str, scene: Scene) -> Iterator[str | None]:
    disk = getattr(scene.paths, place)
    try:
        filler = os.open(disk, os.O_TMPFILE | os.O_WRONLY)
    except PermissionError:
        yield None
        return
    try:
        with suppress(OSError):
            while os.write(filler, bytes(1 << 20)):
                pass
        yield f"filled the disk of {disk}"
    finally:
        os.ftruncate(filler, 0)  # A forked child may hold it open too.
        os.close(filler)


def _pick(scene: Scene, root: Path, *, folders: bool) -> Path | None:
    """Each depth is as likely as any other, or the snapshots' many files would get every fault."""
    by_depth: dict[int, list[Path]] = {}
    for parent, inner, files in os.walk(root):
        for name in files + (inner if folders else []):
            by_depth.setdefault(parent.count(os.sep), []).append(Path(parent, name))
    depths = [sorted(by_depth[depth]) for depth in sorted(by_depth)]
    return scene.chance.choice(scene.chance.choice(depths)) if depths else None


def _file_in(place: str, scene: Scene) -> Path | None:
    return _pick(scene, getattr(scene.paths, place), folders=False)


def _cached_file_or_folder(scene: Scene) -> Path | None:
    return _pick(scene, scene.paths.cache, folders=True)


@contextmanager
def _deleted(pick: Callable[[Scene], Path | None], scene: Scene) -> Iterator[str | None]:
    done = None
    with suppress(OSError):  # The daemon may be changing it too.
        if path := pick(scene):
            shutil.rmtree(path) if path.is_dir() else path.unlink()
            done = f"deleted {path}"
    yield done


@contextmanager
def _cut(pick: Callable[[Scene], Path | None], scene: Scene) -> Iterator[str | None]:
    done = None
    with suppress(OSError):
        if (path := pick(scene)) and (size := path.stat().st_size):
            os.truncate(path, left := scene.chance.randrange(size))
            done = f"cut {path} from {size} bytes to {left}"
    yield done


@contextmanager
def _unreadable(place: str, scene: Scene) -> Iterator[str | None]:
    root = getattr(scene.paths, place)
    path = (scene.chance.random() < 0.8 and _pick(scene, root, folders=True)) or root
    try:
        held = os.open(path, os.O_RDONLY)  # It follows the file, should the daemon move that.
    except OSError:
        yield None
        return
    mode = os.fstat(held).st_mode
    os.chmod(held, 0)
    try:
        yield f"made {path} unreadable"
    finally:
        os.chmod(held, mode)
        os.close(held)


@contextmanager
def _drop_folder_away(scene: Scene) -> Iterator[str]:
    """As when the disk that holds it is unmounted. Whatever is added meanwhile is kept."""
    models = scene.paths.models
    aside = models.rename(models.with_name("aside"))
    models.mkdir(exist_ok=True)
    try:
        yield "emptied the drop folder"
    finally:
        for target in aside.iterdir():
            with suppress(OSError):
                target.rename(models / target.name)
        shutil.rmtree(aside)


def _of_files(place: str) -> list[Fault]:
    pick = partial(_file_in, place)
    return [partial(_deleted, pick), partial(_cut, pick), partial(_unreadable, place)]


_OF_CACHE: list[Fault] = [*_of_files("cache"), partial(_deleted, _cached_file_or_folder)]
_OF_STATE = _of_files("state")
_OF_OTHER_FILES: list[Fault] = [
    partial(_unreadable, "models"),
    partial(_unreadable, "config"),
    partial(_deleted, lambda scene: scene.paths.socket),
    _drop_folder_away,
]
_OF_PROCESSES: list[Fault] = [
    partial(_signalled, _workers, is_kill=True),
    kill_the_daemon,
    partial(_signalled, daemons, is_kill=False),
    partial(_signalled, _workers, is_kill=False),
    _fork,
    _second_loop,
]


def choose(chance: random.Random) -> list[Fault]:
    """Four that may happen together. They spare one of the two copies of everything."""
    (of_files,) = chance.choices([_OF_CACHE, _OF_STATE, _OF_OTHER_FILES], weights=[2, 2, 1])
    # A full cache cannot take the copy of a record that has just changed.
    disks = ["home", "state", "state" if of_files is _OF_STATE else "cache"]
    full: list[Fault] = [partial(_full_disk, disk) for disk in disks]
    return [chance.choice(of_files), *chance.choices(_OF_PROCESSES + full, k=3)]
