"""Finds a Hugging Face folder's files, and reads those that hold JSON."""

import errno
import json
import os
import re
from collections.abc import Callable, Collection, Mapping, Sequence
from pathlib import Path
from typing import Any, TypeVar

from targets.errors import IncompleteModel, InvalidModel

CONFIG, MODULES, MODULE_WEIGHTS = "config.json", "modules.json", "model.safetensors"
SENTENCE_SETTINGS = "config_sentence_transformers.json"
ENCODER_SETTINGS = tuple(
    f"sentence_{name}_config.json"
    for name in ("bert", "roberta", "distilbert", "camembert", "albert", "xlm-roberta", "xlnet")
)
"""The first that holds anything counts."""
TOKENIZER_SETTINGS = "tokenizer_config.json"
ADDED_TOKENS, SPECIAL_TOKENS = "added_tokens.json", "special_tokens_map.json"
IMAGE_SETTINGS, PROCESSOR_SETTINGS = "preprocessor_config.json", "processor_config.json"
OPTIONAL_SETTINGS = (
    *(MODULES, *ENCODER_SETTINGS, SENTENCE_SETTINGS),
    *(ADDED_TOKENS, SPECIAL_TOKENS, TOKENIZER_SETTINGS),
)
SHARD_INDEX = "model.safetensors.index.json"
TOKENIZERS = (("tokenizer.json",), ("vocab.txt",), ("vocab.json", "merges.txt"))
"""Best first. Any one group is a whole tokenizer."""
A_TOKENIZER = (
    "tokenizer.json or vocab.txt. If the model has neither, load its tokenizer with transformers "
    "and call `save_pretrained`."
)
MODULE_FOLDER = re.compile(r"(\w+_)?\d+_(Pooling|Dense|LayerNorm|Normalize)")
_ENCODER_FOLDER = re.compile(r"(\w+_)?\d+_(MLM)?Transformer")
"""As sentence-transformers names them. A Router puts its route's name first."""

T = TypeVar("T")


class Settings(dict[str, Any]):
    """One file's settings. People edit them, so each is checked as it is read.

    A setting that is null or absent has its default. pydantic would add a tenth to a load.
    """

    def __init__(self, values: Mapping[str, Any] | None = None, file_name: str = CONFIG) -> None:
        super().__init__(values or {})
        self.file_name = file_name
        self._within = ""

    @classmethod
    def read(cls, path: Path) -> "Settings":
        return cls(read_json(path, dict), path.name)

    @classmethod
    def optional(cls, path: Path) -> "Settings":
        return cls.read(path) if exists(path) else cls({}, path.name)

    def section(self, key: str) -> "Settings":
        section = Settings(self.mapping(key), self.file_name)
        section._within = f"{self._within}{key}."
        return section

    def flag(self, key: str, default: bool) -> bool:
        return bool(self.checked(key, default, "true or false", lambda value: value in (0, 1)))

    def choice(self, key: str, default: str, *others: str) -> str:
        if (value := self.text(key, default)) not in (default, *others):
            raise self.unsupported(key)
        return value

    def optional_size(self, key: str) -> int | None:
        return None if self.get(key) is None else self.size(key)

    def text(self, key: str, default: str = "") -> str:
        return self.checked(key, default, "a string", lambda value: isinstance(value, str))

    def texts(self, key: str, default: Sequence[str] = ()) -> list[str]:
        return self.checked(key, list(default), "a list of strings", are_texts)

    def mapping(self, key: str) -> dict[str, Any]:
        return self.checked(key, {}, "an object", lambda value: isinstance(value, dict))

    def size(self, key: str, default: int | None = None) -> int:
        """Without a default, it is required."""
        return self.checked(key, default, "a positive whole number", lambda n: _is_index(n) and n)

    def token(self, key: str, default: int) -> int:
        return self.checked(key, default, "a token's number", _is_index)

    def number(self, key: str, default: float, most: float = float("inf")) -> float:
        wording = f"a number from 0 to {most:g}"
        return self.checked(
            key, default, wording, lambda value: type(value) in (int, float) and 0 <= value <= most
        )

    def checked(self, key: str, default: T | None, wording: str, fits: Callable[[Any], Any]) -> T:
        value = default if self.get(key) is None else self[key]
        if value is None or not fits(value):
            found = "missing" if value is None else repr(value)[:80]
            raise InvalidModel(f"{self._name(key)} is {found}, not {wording}. Correct it.")
        return value

    def refuse(self, *keys: str) -> None:
        """Settings that would change the answers, and are not followed."""
        for key in filter(self.get, keys):
            raise self.unsupported(key)

    def refuse_all_but(self, *known: str) -> None:
        for key in self._others(known):
            raise self.unsupported(key)

    def notes_on_all_but(self, *known: str) -> list[str]:
        """For status, where the library that saved the file passes over unknown keys too."""
        if not (others := self._others(known)):
            return []
        return [f"{self._name(', '.join(others))} is not a known setting, and has no effect."]

    def unsupported(self, key: str) -> InvalidModel:
        return InvalidModel(
            f"{self._name(key)} is {repr(self.get(key))[:80]}, which is not supported. "
            "Remove it if the model does not depend on it, or use another model."
        )

    def _others(self, known: Collection[str]) -> list[str]:
        return [key for key, value in self.items() if key not in known and value is not None]

    def _name(self, key: str) -> str:
        return f"{self.file_name}'s {self._within}{key[:200]}"


def are_texts(values: object) -> bool:
    return isinstance(values, list) and all(isinstance(value, str) for value in values)


def _is_index(value: object) -> bool:
    return type(value) is int and 0 <= value < 1 << 31


def exists(path: Path) -> bool:
    """Unlike `Path.exists`, it takes no broken link or forbidden folder for an absent file."""
    try:
        path.lstat()
    except OSError as error:
        if error.errno in (errno.ENOENT, errno.ENOTDIR, errno.ENAMETOOLONG):
            return False
        raise
    except ValueError:  # No file has such a name.
        return False
    return True


def names_in(folder: Path) -> set[str]:
    """Of its files and those in `onnx`, whether they can be read or not."""
    return _names(folder) | {f"onnx/{name}" for name in _names(folder / "onnx")}


def _names(folder: Path) -> set[str]:
    try:
        with os.scandir(folder) as entries:
            return {e.name for e in entries if not (e.is_dir() or e.name.startswith("."))}
    except (FileNotFoundError, NotADirectoryError):
        return set()


def root_of(folder: Path) -> Path:
    """Where modules.json lies. In early models and in a Router, an encoder has its own folder."""
    return folder.parent if _ENCODER_FOLDER.fullmatch(folder.name) else folder


def tokenizer_files(names: Collection[str]) -> tuple[str, ...]:
    return next((group for group in TOKENIZERS if all(name in names for name in group)), ())


def is_shard(weights: Path) -> bool:
    return bool(re.search(r"-\d+-of-\d+\.safetensors$", weights.name))


def is_inside(name: str) -> bool:
    return not Path(name).is_absolute() and ".." not in Path(name).parts


def inside(folder: Path, name: str, lister: str) -> Path:
    if not is_inside(name):
        raise InvalidModel(f"{lister} lists {name}, which is outside the folder. Correct it.")
    return folder / name


def listed(folder: Path, name: str, lister: str) -> Path:
    """A file that another one names."""
    if not exists(path := inside(folder, name, lister)) or path.is_dir():
        raise IncompleteModel(f"waiting for {name}, which {lister} lists.")
    return path


def refuse_pickled_module(folder: str, names: Collection[str]) -> None:
    if "pytorch_model.bin" in names and MODULE_WEIGHTS not in names:
        raise InvalidModel(
            f"{folder} has pickled weights, which can run code and are never loaded. "
            "Where you trust the model, load it with sentence-transformers and call `save`."
        )


def read_json(path: Path, kind: type[T]) -> T:
    if not exists(path):
        raise IncompleteModel(f"waiting for {path.name}, which the checkpoint needs.")
    if not path.is_file():
        raise InvalidModel(f"{path.name} is a folder or a broken link, not a file. Copy it again.")
    try:
        value = json.loads(path.read_bytes())
    except (ValueError, RecursionError) as error:
        raise InvalidModel(f"{path.name} is not valid JSON ({error}). Copy it again.") from None
    if not isinstance(value, kind):
        raise InvalidModel(f"{path.name} does not hold a JSON {kind.__name__}. Copy it again.")
    return value


def shard_names(index: Path) -> list[str]:
    shards = Settings.read(index).get("weight_map")
    if not isinstance(shards, dict) or not are_texts(list(shards.values())):
        raise InvalidModel(f"{index.name} has no weight_map. Copy it again.")
    return sorted(set(shards.values()))


def modules(path: Path) -> list[tuple[str, str]]:
    """The class and folder of each step in modules.json. Others' classes keep their full name."""
    try:
        steps = [(str(each["type"]), str(each["path"])) for each in read_json(path, list)]
    except (KeyError, TypeError):
        raise InvalidModel(f"{path.name} lacks a module's type or path. Copy it again.") from None
    return [(re.sub(r"^sentence_transformers\.(.*\.)?", "", kind), at) for kind, at in steps]
