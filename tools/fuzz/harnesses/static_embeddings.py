"""Static embedders' tables and settings. The tokenizer's file is its library's to parse."""

from collections.abc import Iterator
from functools import cache
from pathlib import Path

import numpy as np

from targets import static_embeddings
from targets.errors import InvalidModel
from targets.executor import LoadOptions
from tools.fuzz.harness import Harness, join_files, require_plain, split_files, write_files
from tools.record_static import TEXTS, recorded

_FILES = ("model.safetensors", "modules.json", "config.json", "config_sentence_transformers.json")


@cache
def _tokenizer() -> bytes:
    return bytes(recorded("model2vec-plain/files/")["tokenizer.json"].tobytes())


def _check_folder(data: bytes, folder: Path) -> None:
    given = {name: content for name, content in split_files(data, *_FILES).items() if content}
    write_files(folder, given | {"tokenizer.json": _tokenizer()})
    if not static_embeddings.recognise(table := folder / _FILES[0], data):
        raise InvalidModel("It is of no known kind.")
    with np.errstate(all="ignore"):  # A trial refuses vectors that are not finite.
        require_plain(static_embeddings.describe(table))
        static_embeddings.load(table, LoadOptions()).capabilities["embed"](TEXTS[:3])


def _folders(folder: Path) -> Iterator[bytes]:
    for model in ("model2vec-int8", "model2vec-clustered", "sentence-float16"):
        files = recorded(f"{model}/files/")
        yield join_files(*(files[name].tobytes() if name in files else b"" for name in _FILES))


FOLDER = Harness(check=_check_folder, refusals=(InvalidModel,), seeds=_folders)
