"""Which weights serve, of those in a folder or a repository, and which files go with them."""

from collections.abc import Callable, Collection
from fnmatch import fnmatch
from itertools import chain
from pathlib import Path

from targets.checkpoint import files
from targets.checkpoint.architectures import ARCHITECTURES, read_architecture
from targets.checkpoint.files import CONFIG, ENCODER_SETTINGS, MODULES, SHARD_INDEX, Settings
from targets.errors import InvalidModel

# Each best first. A folder often holds the same weights in several of these forms.
SAFETENSORS = ("model.safetensors", SHARD_INDEX, "*.safetensors")
ONNX = ("model.onnx", "onnx/model.onnx", "*.onnx", "onnx/*.onnx")
UNREAD = ("pytorch_model*.bin", "pytorch_model.bin.index.json", "tf_model.h5", "flax_model.msgpack")

_ADAPTER = "adapter_model.safetensors"
_OPTIONAL_SETTINGS = (
    MODULES,
    ENCODER_SETTINGS,
    files.SENTENCE_SETTINGS,
    "added_tokens.json",
    "special_tokens_map.json",
    "tokenizer_config.json",
)
_NEVER_A_MODEL = ("", ".json", ".txt", ".md", ".model")


def main_file(folder: Path) -> Path | None:
    """The weights that would serve, if this is a checkpoint's folder."""
    names = files.names_in(folder)
    # With such a config the tokenizer is on its way. Without any sign, it is any other ONNX file.
    if not (_safetensors(names) or files.tokenizer_files(names) or _is_config(folder / CONFIG)):
        names = {name for name in names if not name.endswith(".onnx")}
    name = _choose_weights(names, folder / CONFIG)
    return folder / name if name else None


def fetch_needed(names: Collection[str], fetch: Callable[[str], Path]) -> None:
    """Fetch what serves, of a Hugging Face repository's files. Raises InvalidModel.

    Small files come first, so that a model that cannot serve costs no large download.
    """
    names = set(filter(files.is_inside, names))
    if MODULES not in names:  # Then sentence-transformers ignores it, and a delivery would wait.
        names.discard(ENCODER_SETTINGS)
    settings = (CONFIG, *_OPTIONAL_SETTINGS, "guide.toml")
    fetched = {name: fetch(name) for name in settings if name in names}
    config = Settings.read(fetched[CONFIG]) if CONFIG in fetched else Settings()
    if not (weights := _choose_weights(names, fetched.get(CONFIG))):
        raise InvalidModel(
            "it has no safetensors or ONNX weights. Download the model's file, and add that."
        )
    if not weights.endswith(".onnx"):
        _refuse_unread(weights)
        read_architecture(config)

    wanted = list(files.tokenizer_files(names))
    for _, folder in files.modules(fetched[MODULES]) if MODULES in fetched else ():
        parts = (f"{folder}/{CONFIG}", f"{folder}/model.safetensors")
        wanted += [name for name in parts if name in names]
    for name in wanted:
        fetch(name)

    main = fetch(weights)
    if weights == SHARD_INDEX:
        rest = [name for name in files.shard_names(main) if name in names]
    else:  # Where exporters put external data: model.onnx_data, model.onnx.data.
        rest = sorted(n for n in names if n.startswith((f"{weights}_data", f"{weights}.data")))
    for name in rest:
        fetch(name)


def _choose_weights(names: Collection[str], config: Path | None) -> str | None:
    """Safetensors, unless only their export can run. A config may be on its way, or None."""
    safetensors, export = _safetensors(names), first_match(names, ONNX)
    if safetensors and export:
        return safetensors if config and _may_run(config) else export
    return safetensors or export or first_match(names, (*UNREAD, _ADAPTER))


def _may_run(config: Path) -> bool:
    try:
        return not config.is_file() or bool(read_architecture(Settings.read(config)))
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
    has_original = _safetensors(files.names_in(folder.parent))
    is_nested = has_original or not files.tokenizer_files(files.names_in(folder))
    return folder.parent if is_nested else folder


def awaited(paths: Collection[Path]) -> str | None:
    """In a folder that has no weights, any file of a checkpoint shows that they are to come."""
    signs = list(filter(_is_config, paths))
    in_modules = [path for path in paths if files.MODULE_FOLDER.fullmatch(path.parent.name)]
    # Other formats have vocabularies too, and this may be a damaged one.
    if all(path.suffix in _NEVER_A_MODEL for path in paths if path not in in_modules):
        names = {*_OPTIONAL_SETTINGS, *chain(*files.TOKENIZERS)}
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
    _refuse_unread(weights.name)
    if weights.stem == "model" or weights.name == SHARD_INDEX or files.is_shard(weights):
        return
    rivals = sorted(path.name for path in weights.parent.glob(f"[!.]*{weights.suffix}"))
    if weights.suffix in (".safetensors", ".onnx") and len(rivals) > 1:
        raise InvalidModel(
            f"it is one of {len(rivals)} sets of weights, with {rivals[-1]}. Keep one, or rename "
            f"the right one to model{weights.suffix}."
        )


def _refuse_unread(name: str) -> None:
    if name == _ADAPTER:
        raise InvalidModel(
            "it is a PEFT adapter, not a whole model. Load it with peft, and call "
            "`merge_and_unload` and then `save_pretrained`."
        )
    if first_match([name], UNREAD):
        is_pickle = name.startswith("pytorch_model")
        cause = "pickled, which can run code" if is_pickle else "in another framework's format"
        raise InvalidModel(
            f"its weights are {cause}, so they are never loaded. To convert a model that you "
            "trust, load it with transformers' `from_pretrained` and call `save_pretrained`, "
            "which writes model.safetensors."
        )
