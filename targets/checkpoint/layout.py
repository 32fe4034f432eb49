"""Which files make up a Hugging Face folder. Imports nothing heavy."""

import json
import os
import re
from collections.abc import Collection
from fnmatch import fnmatch
from itertools import chain
from pathlib import Path
from typing import Any

from targets.checkpoint.setting_types import checked
from targets.errors import IncompleteModel, InvalidModel

MODEL_TYPES = ("bert", "distilbert", "roberta", "xlm-roberta")
CONFIG, MODULES, ENCODER_SETTINGS = "config.json", "modules.json", "sentence_bert_config.json"
SETTINGS = (
    CONFIG,
    MODULES,
    ENCODER_SETTINGS,
    "added_tokens.json",
    "config_sentence_transformers.json",
    "special_tokens_map.json",
    "tokenizer_config.json",
)
SHARD_INDEX = "model.safetensors.index.json"
TOKENIZERS = (("tokenizer.json",), ("vocab.txt",), ("vocab.json", "merges.txt"))
"""Best first. Any one group is a whole tokenizer."""

# Each best first. A folder often holds the same weights in several of these forms.
SAFETENSORS = ("model.safetensors", SHARD_INDEX, "*.safetensors")
ONNX = ("model.onnx", "onnx/model.onnx", "*.onnx", "onnx/*.onnx")
UNREAD = ("pytorch_model*.bin", "pytorch_model.bin.index.json", "tf_model.h5", "flax_model.msgpack")

MODULE_FOLDER = re.compile(r"\d+_(Pooling|Dense|Normalize)")
"""As sentence-transformers names them."""

_ADAPTER = "adapter_model.safetensors"
_NEVER_A_MODEL = ("", ".json", ".txt", ".md", ".model")
_LFS_POINTER = re.compile(rb"version https://git-lfs.*?(?:size (\d+)|$)", re.DOTALL)


def first_match(names: Collection[str], patterns: Collection[str]) -> str | None:
    """The first name that fits the earliest pattern. `*` stays within one folder."""
    for pattern in patterns:
        for name in sorted(names):
            if fnmatch(name, pattern) and name.count("/") == pattern.count("/"):
                return name
    return None


def tokenizer_files(names: Collection[str]) -> tuple[str, ...]:
    return next((group for group in TOKENIZERS if all(name in names for name in group)), ())


def folder_of(weights: Path) -> Path:
    """Where the config and the tokenizer lie. ONNX exports are often one folder further down."""
    folder = weights.parent
    is_nested = folder.name == "onnx" and not tokenizer_files(names_in(folder))
    return folder.parent if is_nested else folder


def names_in(folder: Path) -> set[str]:
    paths = [*folder.glob("*"), *folder.glob("onnx/*")]
    return {
        path.relative_to(folder).as_posix()
        for path in paths
        if path.is_file() and not path.name.startswith(".")
    }


def main_file(folder: Path) -> Path | None:
    """The weights that would serve, if this is a checkpoint's folder."""
    names = names_in(folder)
    name = first_match(names - {_ADAPTER}, SAFETENSORS)
    # With such a config the tokenizer is on its way. Without either, it is any other ONNX file.
    if name is None and (tokenizer_files(names) or is_config(folder / CONFIG)):
        name = first_match(names, ONNX)
    name = name or first_match(names, (*UNREAD, _ADAPTER))
    return folder / name if name else None


def early_part(paths: Collection[Path]) -> Path | None:
    """In a folder that has no weights, a file which shows that a checkpoint's are on their way."""
    if config := next(filter(is_config, paths), None):
        return config
    in_modules = [path for path in paths if MODULE_FOLDER.fullmatch(path.parent.name)]
    if any(path.suffix not in _NEVER_A_MODEL for path in paths if path not in in_modules):
        return None  # Other formats have vocabularies too, and this may be a damaged one.
    names = {*SETTINGS, *chain(*TOKENIZERS)} - {CONFIG}
    return next(chain((path for path in paths if path.name in names), in_modules), None)


def refuse_unfit(weights: Path) -> None:
    """Weights under a name of their own serve only if they are whole, and the only ones."""
    if weights.name == _ADAPTER:
        raise InvalidModel(
            "it is a PEFT adapter, not a whole model. Load it with peft, and call "
            "`merge_and_unload` and then `save_pretrained`."
        )
    if weights.stem == "model" or weights.name == SHARD_INDEX or is_shard(weights):
        return
    rivals = sorted(path.name for path in weights.parent.glob(f"[!.]*{weights.suffix}"))
    if weights.suffix in (".safetensors", ".onnx") and len(rivals) > 1:
        raise InvalidModel(
            f"it is one of {len(rivals)} sets of weights, with {rivals[-1]}. Keep one, or rename "
            f"the right one to model{weights.suffix}."
        )


def is_shard(weights: Path) -> bool:
    return bool(re.search(r"-\d+-of-\d+\.safetensors$", weights.name))


def why_unread(name: str) -> str:
    is_pickle = name.startswith("pytorch_model")
    cause = "are pickled, which can run code" if is_pickle else "are in another framework's format"
    return (
        f"its weights {cause}, so they are never loaded. To convert a model that you trust, load "
        "it with transformers' `from_pretrained` and call `save_pretrained`, which writes "
        "model.safetensors."
    )


def require(path: Path, whose: str = "the checkpoint needs") -> Path:
    """The path, if the real file is there."""
    if not path.is_file():
        raise IncompleteModel(f"waiting for {path.name}, which {whose}.")
    with path.open("rb") as file:
        pointer = _LFS_POINTER.match(file.read(256))
    if pointer:
        size = f" {int(pointer[1]) / 1e6:,.0f} MB" if pointer[1] else ""
        raise InvalidModel(
            f"{path.name} is a Git LFS pointer ({path.stat().st_size} bytes), not the{size} file. "
            "Run `git lfs pull` and copy it again."
        )
    return path


def listed(folder: Path, name: str, lister: str) -> Path:
    """A file that another one names. It may not lie outside the folder."""
    if not is_inside(name):
        raise InvalidModel(f"{lister} lists {name}, which is outside the folder. Correct it.")
    if not os.path.isfile(folder / name):
        raise IncompleteModel(f"waiting for {name}, which {lister} lists.")
    return require(folder / name)


def is_inside(name: str) -> bool:
    return not Path(name).is_absolute() and ".." not in Path(name).parts


def read_json(path: Path, kind: type = dict) -> Any:
    try:
        value = json.loads(require(path).read_bytes())
    except (ValueError, RecursionError) as error:
        raise InvalidModel(f"{path.name} is not valid JSON ({error}). Copy it again.") from None
    if not isinstance(value, kind):
        raise InvalidModel(f"{path.name} does not hold a JSON {kind.__name__}. Copy it again.")
    return checked(path.name, value) if isinstance(value, dict) else value


def read_optional(path: Path) -> dict[str, Any]:
    return dict(read_json(path)) if path.is_file() else {}


def shard_names(index: Path) -> list[str]:
    shards = read_json(index).get("weight_map")
    if not isinstance(shards, dict) or not all(isinstance(name, str) for name in shards.values()):
        raise InvalidModel(f"{index.name} has no weight_map. Copy it again.")
    return sorted(set(shards.values()))


def modules(path: Path) -> list[tuple[str, str]]:
    """The class and folder of each step in modules.json. Others' classes keep their full name."""
    try:
        steps = [(str(each["type"]), str(each["path"])) for each in read_json(path, list)]
    except (KeyError, TypeError):
        raise InvalidModel(f"{path.name} lacks a module's type or path. Copy it again.") from None
    return [(re.sub(r"^sentence_transformers\.(.*\.)?", "", kind), at) for kind, at in steps]


def is_config(path: Path) -> bool:
    """Whether this is the config.json of a supported encoder."""
    try:
        return path.name == CONFIG and read_optional(path).get("model_type") in MODEL_TYPES
    except InvalidModel:
        return False
