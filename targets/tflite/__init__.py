"""TFLite files: reading them, running them with LiteRT, and editing their graphs."""

from pathlib import Path

from targets.executor import Executor, LoadOptions


def recognise(path: Path, head: bytes) -> bool:
    return head[4:8] == b"TFL3"


def load(path: Path, options: LoadOptions) -> Executor:
    from targets.tflite.format.model_file import ModelFile
    from targets.tflite.select_executor import select_executor

    return select_executor(ModelFile.read(path), options)


def describe(path: Path) -> dict[str, object]:
    from targets.tflite.description import describe_file

    return describe_file(path)
