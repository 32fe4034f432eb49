"""Static embeddings, as Model2Vec and sentence-transformers save them: a vector for each token."""

from pathlib import Path

from targets.executor import Executor, LoadOptions
from targets.static_embeddings.layout import essential_files, fetch_needed, recognise, root_of

__all__ = ["describe", "essential_files", "fetch_needed", "load", "recognise", "root_of"]


def load(path: Path, options: LoadOptions) -> Executor:
    from targets.static_embeddings.executor import StaticEmbedder

    return StaticEmbedder(path, options.max_tokens)


def describe(path: Path) -> dict[str, object]:
    from targets.static_embeddings.executor import StaticEmbedder

    return StaticEmbedder(path).describe()
