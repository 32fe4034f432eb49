"""Which weights serve, of those in a folder or a repository."""

from collections.abc import Collection
from fnmatch import fnmatch
from itertools import chain
from pathlib import Path

from targets.checkpoint import files
from targets.checkpoint.architectures import ARCHITECTURES, read_architecture
from targets.checkpoint.files import CONFIG, MODULES, SHARD_INDEX, Settings
from targets.errors import InvalidModel

# Each best first. A folder often holds the same weights in several of these forms.
SAFETENSORS = ("model.safetensors", SHARD_INDEX, "*.safetensors")
ONNX = ("model.onnx", "onnx/model.onnx", "*.onnx", "onnx/*.onnx")
UNREAD = ("pytorch_model*.bin", "pytorch_model.bin.index.json", "tf_model.h5", "flax_model.msgpack")

_ADAPTER, _ADAPTER_CONFIG = "adapter_model.safetensors", "adapter_config.json"
_PROCESSORS = (files.IMAGE_SETTINGS, files.PROCESSOR_SETTINGS)
_NEVER_A_MODEL = ("", ".json", ".txt", ".md", ".model")


def main_file(folder: Path) -> Path | None:
    """The weights that would serve, if this is a checkpoint's folder."""
    names = files.names_in(folder)
    # Without any sign, it is any other ONNX file.
    if not (may_take_text(folder, names) or processor_folder(folder, names)):
        names = {name for name in names if not name.endswith(".onnx")}
    name = choose_weights(names, folder / CONFIG)
    return folder / name if name else None


def may_take_text(folder: Path, names: Collection[str]) -> bool:
    """With such a config, the tokenizer is on its way."""
    return bool(_safetensors(names) or files.tokenizer_files(names) or _is_config(folder / CONFIG))


def processor_folder(folder: Path, names: Collection[str]) -> Path | None:
    """Where the settings for images lie, if there are any."""
    found = (f"{within}{name}" for within in ("", "onnx/") for name in _PROCESSORS)
    return next(((folder / name).parent for name in found if name in names), None)


def is_vit(config: Path) -> bool:
    try:
        return Settings.optional(config).text("model_type") == "vit"
    except InvalidModel:
        return False


def choose_weights(names: Collection[str], config: Path | None) -> str | None:
    """Safetensors, unless only their export can run. A config may be on its way, or None."""
    safetensors, export = _safetensors(names), first_match(names, ONNX)
    if safetensors and export:
        return safetensors if config and _may_run(config) else export
    return safetensors or export or first_match(names, (*UNREAD, _ADAPTER))


def _may_run(config: Path) -> bool:
    try:
        return not files.exists(config) or bool(read_architecture(Settings.read(config)))
    except InvalidModel:
        return False


def _safetensors(names: Collection[str]) -> str | None:
    return first_match(set(names) - {_ADAPTER}, SAFETENSORS)


def first_match(names: Collection[str], patterns: Collection[str]) -> str | None:
    """The first name that fits the earliest pattern. `*` stays within one folder."""
    for pattern in patterns:
        for name in sorted(names):
            if fnmatch(name, pattern) and name.count("/") == pattern.count("/"):
                return name
    return None


def folder_of(weights: Path) -> Path:
    """Where the config and the tokenizer lie. ONNX exports are often one folder further down."""
    folder = weights.parent
    if folder.name != "onnx":
        return folder
    # Copies of the tokenizer often lie beside an export, but its pooling is with the original.
    above = files.names_in(folder.parent)
    has_original = _safetensors(above) or MODULES in above
    is_nested = has_original or not files.tokenizer_files(files.names_in(folder))
    return folder.parent if is_nested else folder


def root_of(weights: Path) -> Path:
    """The whole model's folder."""
    return files.root_of(folder_of(weights))


def awaited(paths: Collection[Path]) -> str | None:
    """In a folder that has no weights, any file of a checkpoint shows that they are to come."""
    signs = [path for path in paths if _is_config(path) or (path.name == CONFIG and is_vit(path))]
    in_modules = [path for path in paths if files.MODULE_FOLDER.fullmatch(path.parent.name)]
    # Other formats have vocabularies too, and this may be a damaged one.
    if all(path.suffix in _NEVER_A_MODEL for path in paths if path not in in_modules):
        names = {*files.OPTIONAL_SETTINGS, *_PROCESSORS, *chain(*files.TOKENIZERS)}
        signs += [path for path in paths if path.name in names] + in_modules
    return f"model.safetensors or model.onnx, to go with {signs[0].name}" if signs else None


def _is_config(path: Path) -> bool:
    """Whether this is the config.json of a supported encoder."""
    try:
        return path.name == CONFIG and Settings.optional(path).text("model_type") in ARCHITECTURES
    except InvalidModel:
        return False


def refuse_unfit(weights: Path) -> None:
    """Weights under a name of their own serve only if they are whole, and the only ones."""
    refuse_unread(weights.name, files.names_in(weights.parent))
    if weights.stem == "model" or weights.name == SHARD_INDEX or files.is_shard(weights):
        return
    rivals = sorted(path.name for path in weights.parent.glob(f"[!.]*{weights.suffix}"))
    if weights.suffix in (".safetensors", ".onnx") and len(rivals) > 1:
        raise InvalidModel(
            f"it is one of {len(rivals)} sets of weights, with {rivals[-1]}. Keep one, or rename "
            f"the right one to model{weights.suffix}."
        )


def refuse_unread(name: str, beside: Collection[str]) -> None:
    if name == _ADAPTER:
        raise InvalidModel(
            "it is a PEFT adapter, not a whole model. Load it with peft, and call "
            "`merge_and_unload` and then `save_pretrained`."
        )
    if _ADAPTER_CONFIG in beside and not name.endswith(".onnx"):
        raise InvalidModel(
            f"it has a PEFT adapter ({_ADAPTER_CONFIG}), which would be left out. Merge it with "
            "peft's `merge_and_unload`, or delete its files if that has been done."
        )
    if first_match([name], UNREAD):
        is_pickle = name.startswith("pytorch_model")
        cause = "pickled, which can run code" if is_pickle else "in another framework's format"
        raise InvalidModel(
            f"its weights are {cause}, so they are never loaded. To convert a model that you "
            "trust, load it with transformers' `from_pretrained` and call `save_pretrained`, "
            "which writes model.safetensors."
        )
