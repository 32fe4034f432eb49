"""Finds a Hugging Face folder's files, and reads those that hold JSON."""

import json
import os
import re
from collections.abc import Callable, Collection, Sequence
from pathlib import Path
from typing import Any, TypeVar

from targets.errors import IncompleteModel, InvalidModel

CONFIG, MODULES, ENCODER_SETTINGS = "config.json", "modules.json", "sentence_bert_config.json"
SENTENCE_SETTINGS = "config_sentence_transformers.json"
SHARD_INDEX = "model.safetensors.index.json"
TOKENIZERS = (("tokenizer.json",), ("vocab.txt",), ("vocab.json", "merges.txt"))
"""Best first. Any one group is a whole tokenizer."""
MODULE_FOLDER = re.compile(r"\d+_(Pooling|Dense|Normalize)")
"""As sentence-transformers names them."""

T = TypeVar("T")


class Settings(dict[str, Any]):
    """One file's settings. People edit them, so each is checked as it is read.

    A setting that is null or absent has its default. pydantic would add a tenth to a load.
    """

    file_name = CONFIG

    @classmethod
    def read(cls, path: Path) -> "Settings":
        settings = cls(read_json(path, dict))
        settings.file_name = path.name
        return settings

    @classmethod
    def optional(cls, path: Path) -> "Settings":
        return cls.read(path) if path.is_file() else cls()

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
            raise InvalidModel(f"{self.file_name}'s {key} is {found}, not {wording}. Correct it.")
        return value


def are_texts(values: object) -> bool:
    return isinstance(values, list) and all(isinstance(value, str) for value in values)


def _is_index(value: object) -> bool:
    return type(value) is int and 0 <= value < 1 << 31


def names_in(folder: Path) -> set[str]:
    paths = [*folder.glob("*"), *folder.glob("onnx/*")]
    return {
        path.relative_to(folder).as_posix()
        for path in paths
        if path.is_file() and not path.name.startswith(".")
    }


def tokenizer_files(names: Collection[str]) -> tuple[str, ...]:
    return next((group for group in TOKENIZERS if all(name in names for name in group)), ())


def is_shard(weights: Path) -> bool:
    return bool(re.search(r"-\d+-of-\d+\.safetensors$", weights.name))


def is_inside(name: str) -> bool:
    return not Path(name).is_absolute() and ".." not in Path(name).parts


def listed(folder: Path, name: str, lister: str) -> Path:
    """A file that another one names. It may not lie outside the folder."""
    if not is_inside(name):
        raise InvalidModel(f"{lister} lists {name}, which is outside the folder. Correct it.")
    if not os.path.isfile(folder / name):
        raise IncompleteModel(f"waiting for {name}, which {lister} lists.")
    return folder / name


def read_json(path: Path, kind: type[T]) -> T:
    if not path.is_file():
        raise IncompleteModel(f"waiting for {path.name}, which the checkpoint needs.")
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
