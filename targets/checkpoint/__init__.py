"""Hugging Face folders: an encoder's safetensors, or an ONNX export with its tokenizer."""

from pathlib import Path

from targets import onnx
from targets.checkpoint.fetching import essential_files, fetch_needed
from targets.checkpoint.files import MODULE_FOLDER
from targets.checkpoint.layout import awaited, folder_of, main_file, root_of
from targets.executor import Executor, LoadOptions

__all__ = ["awaited", "describe", "essential_files", "fetch_needed", "load", "recognise", "root_of"]

_WEIGHT_SUFFIXES = (".safetensors", ".json", ".onnx", ".bin", ".h5", ".msgpack")


def recognise(path: Path, head: bytes) -> bool:
    """Goes by names, as transformers does: the files find each other by them."""
    if path.suffix not in _WEIGHT_SUFFIXES or MODULE_FOLDER.fullmatch(path.parent.name):
        return False
    try:
        return path == main_file(folder_of(path))
    except OSError:
        return False


def load(path: Path, options: LoadOptions) -> Executor:
    if path.suffix == ".onnx":
        from targets.checkpoint.onnx_export import load_text_model

        return load_text_model(path, options) or onnx.load(path, options)

    from targets.checkpoint.encoder import Checkpoint
    from targets.checkpoint.serving import start_encoder

    return start_encoder(Checkpoint(path, options.labels, options.max_tokens), options)


def describe(path: Path) -> dict[str, object]:
    if path.suffix == ".onnx":
        return onnx.describe(path)

    from targets.checkpoint.encoder import Checkpoint

    return Checkpoint(path).describe()
