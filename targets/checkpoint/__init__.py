"""Hugging Face folders: BERT-like safetensors, or an ONNX export with its tokenizer."""

from pathlib import Path

from targets import onnx
from targets.checkpoint import layout
from targets.executor import Executor, LoadOptions

_WEIGHT_SUFFIXES = (".safetensors", ".json", ".onnx", ".bin", ".h5", ".msgpack")


def recognise(path: Path, head: bytes) -> bool:
    """Goes by names, as transformers does: the files find each other by them."""
    if path.suffix not in _WEIGHT_SUFFIXES or layout.MODULE_FOLDER.fullmatch(path.parent.name):
        return False
    try:
        return path == layout.main_file(layout.folder_of(path))
    except OSError:
        return False


def load(path: Path, options: LoadOptions) -> Executor:
    if path.suffix == ".onnx":
        from targets.checkpoint.onnx_export import load_text_model

        return load_text_model(path, options) or onnx.load(path, options)

    from targets.checkpoint.executors import executor_for
    from targets.checkpoint.serving import start_encoder
    from targets.checkpoint.source import Checkpoint

    checkpoint = Checkpoint.read(path, options.labels)
    running = start_encoder(checkpoint, options)
    return executor_for(checkpoint.tokenizer, checkpoint.sentence, running, checkpoint.finish)


def describe(path: Path) -> dict[str, object]:
    if path.suffix == ".onnx":
        return onnx.describe(path)

    from targets.checkpoint.source import Checkpoint

    return Checkpoint.read(path).describe()
