"""What `guide train --on` writes: a linear head, beside a folder with any family's embedder."""

from collections.abc import Callable
from pathlib import Path

from targets.executor import Executor, LoadOptions

# Releases that know no heads take this file for a checkpoint with no config, and so serve nothing.
HEAD = "guide-head.safetensors"
EMBEDDER = "guide-embedder"


def recognise(path: Path, head: bytes) -> bool:
    return path.name == HEAD


def lacks_head(path: Path, folder: Path) -> bool:
    """Whether a file of the folder is part of an embedder whose head has not arrived."""
    within = (folder / each for each in path.relative_to(folder).parents if each.name == EMBEDDER)
    return any(not each.with_name(HEAD).is_file() for each in within)


def load(
    path: Path, options: LoadOptions, load_embedder: Callable[[Path, LoadOptions], Executor]
) -> Executor:
    from targets.trained.executor import TrainedExecutor

    return TrainedExecutor(path, options, load_embedder)


def describe(path: Path) -> dict[str, object]:
    from targets.trained.head import read_head

    head = read_head(path)
    width = head.weights.shape[1]
    return {"labels": list(head.labels), "scores": head.activation, "dimensions": width}


def files_in(folder: Path) -> dict[str, Path]:
    files = filter(Path.is_file, sorted(folder.rglob("*")))
    return {path.relative_to(folder).as_posix(): path for path in files}
