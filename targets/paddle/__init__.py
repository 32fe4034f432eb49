"""Paddle and Paddle-Lite programs, lowered to ONNX once and then run by ONNX Runtime."""

from collections.abc import Collection
from pathlib import Path

from targets.executor import Executor, LoadOptions
from targets.paddle.formats.reading import detect


def recognise(path: Path, head: bytes) -> bool:
    return detect(path, head) is not None


def awaited(paths: Collection[Path]) -> str | None:
    for path in paths:
        if path.suffix == ".pdiparams" and (program := path.with_suffix(".pdmodel")) not in paths:
            return f"{program.name} or {path.stem}.json, to go with {path.name}"
    return None


def load(path: Path, options: LoadOptions) -> Executor:
    from targets.paddle.executor import PaddleModelExecutor

    return PaddleModelExecutor(path, options)


def describe(path: Path) -> dict[str, object]:
    from targets.paddle.description import describe_file

    return describe_file(path)
