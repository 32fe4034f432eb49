"""Hugging Face folders: safetensors or an ONNX export, with a tokenizer or an image processor."""

from pathlib import Path

from targets import onnx
from targets.checkpoint.fetching import essential_files, fetch_needed
from targets.checkpoint.files import CONFIG, MODULE_FOLDER, names_in
from targets.checkpoint.layout import (
    awaited,
    folder_of,
    is_vit,
    main_file,
    may_take_text,
    processor_folder,
    root_of,
)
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
        return _load_export(path, options)
    if is_vit(path.parent / CONFIG):
        from targets.checkpoint.images.loading import VitCheckpoint

        return VitCheckpoint(path).start(options)

    from targets.checkpoint.encoder import Checkpoint
    from targets.checkpoint.serving import start_encoder

    return start_encoder(Checkpoint(path, options.labels, options.max_tokens), options)


def _load_export(path: Path, options: LoadOptions) -> Executor:
    folder = folder_of(path)
    names = names_in(folder)
    if may_take_text(folder, names):
        from targets.checkpoint.onnx_export import load_text_model

        if text_model := load_text_model(path, options):
            return text_model
    if processor := processor_folder(folder, names):
        from targets.checkpoint.images.loading import load_export

        return load_export(path, processor, options)
    return onnx.load(path, options)


def describe(path: Path) -> dict[str, object]:
    if path.suffix == ".onnx":
        return onnx.describe(path)
    if is_vit(path.parent / CONFIG):
        from targets.checkpoint.images.loading import VitCheckpoint

        return VitCheckpoint(path).describe()

    from targets.checkpoint.encoder import Checkpoint

    return Checkpoint(path).describe()
