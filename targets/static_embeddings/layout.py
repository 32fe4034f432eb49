"""Which files make a static embedder, in a folder or in a Hugging Face repository."""

import json
import re
from collections.abc import Callable, Collection
from contextlib import suppress
from pathlib import Path, PurePosixPath

from targets.checkpoint import files
from targets.checkpoint.fetching import fetch_modules
from targets.checkpoint.files import CONFIG, MODULE_WEIGHTS, MODULES, SENTENCE_SETTINGS, Settings
from targets.errors import InvalidModel

MODULE, TOKENIZER = "StaticEmbedding", "tokenizer.json"
MODEL2VEC_TABLE, SENTENCE_TABLE = "embeddings", "embedding.weight"
"""The table's name tells which library saved it."""

_OTHER_ENTRIES = ("weights", "mapping", "__metadata__")
_LONGEST_HEADER = 4096
_MODULE_FOLDER = re.compile(rf"(\w+_)?\d+_{MODULE}")


def recognise(path: Path, head: bytes) -> bool:
    """By the names of its tensors."""
    size = int.from_bytes(head[:8], "little")
    if path.name != MODULE_WEIGHTS or size > _LONGEST_HEADER:
        return False
    try:
        with path.open("rb") as file:
            header = json.loads(file.read(8 + size)[8:])
    except (OSError, ValueError, RecursionError):
        return False
    tables = set(header).difference(_OTHER_ENTRIES) if isinstance(header, dict) else None
    return tables in ({MODEL2VEC_TABLE}, {SENTENCE_TABLE})


def root_of(table: Path) -> Path:
    """Where modules.json lies. Early versions gave the table a folder of its own."""
    return table.parent.parent if _MODULE_FOLDER.fullmatch(table.parent.name) else table.parent


def fetch_needed(names: Collection[str], fetch: Callable[[str], Path]) -> bool:
    """False, with only settings fetched, if the repository is of another kind."""
    settings = next((name for name in (MODULES, CONFIG) if name in names), None)
    if not settings or (folder := _table_folder(fetch(settings).parent)) is None:
        return False
    table, tokenizer = str(folder / MODULE_WEIGHTS), str(folder / TOKENIZER)
    if table not in names or tokenizer not in names:
        raise InvalidModel(
            f"it lacks {table} or {tokenizer}. Where you trust the model, load it with its "
            "library and save it again."
        )
    layers = fetch_modules(fetch(MODULES), set(names), fetch, MODULE) if MODULES in names else []
    for name in (CONFIG, SENTENCE_SETTINGS, "guide.toml", tokenizer, *layers, table):
        if name in names or name in layers:
            fetch(name)
    return True


def essential_files(folder: Path) -> set[str]:
    """Given some of a repository's files, the rest that it needs. Empty if of another kind."""
    with suppress(InvalidModel):
        if (inner := _table_folder(folder)) is not None:
            return {str(inner / MODULE_WEIGHTS), str(inner / TOKENIZER)}
    return set()


def _table_folder(root: Path) -> PurePosixPath | None:
    """By the settings alone."""
    if not files.exists(root / MODULES):
        is_static = Settings.optional(root / CONFIG).get("model_type") == "model2vec"
        return PurePosixPath() if is_static else None
    match files.modules(root / MODULES):
        case [(kind, path), *_] if kind == MODULE and files.is_inside(path):
            return PurePosixPath(path)
    return None
