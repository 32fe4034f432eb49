"""Classifies a text by its embedding, and leaves every other call to the embedder."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path

from targets.errors import IncompleteModel, InvalidModel
from targets.executor import Capabilities, Classification, Executor, LoadOptions, counted
from targets.prepared import crc_of
from targets.trained import EMBEDDER, files_in
from targets.trained.head import Head, read_head


class TrainedExecutor(Executor):
    name = "TrainedHead"

    def __init__(
        self,
        path: Path,
        options: LoadOptions,
        load_embedder: Callable[[Path, LoadOptions], Executor],
    ) -> None:
        self._head = head = read_head(path)
        self._labels = tuple(head.labels)
        if options.labels is not None:
            self._labels = counted(options.labels, len(head.labels), "guide.toml")
        _require_same_files(folder := path.with_name(EMBEDDER), head)
        length = options.max_tokens or head.max_tokens
        self._embedder = embedder = load_embedder(
            folder, replace(options, labels=None, max_tokens=length, task="embed", has_checks=False)
        )
        self._embed = embedder.capabilities["embed"]
        if (width := len(self._embed(["a"])[0].vector)) != head.weights.shape[1]:
            raise InvalidModel(
                f"it takes {head.weights.shape[1]} numbers, but its embedder gives {width}. "
                "Train it again."
            )
        self.num_threads, self.delegate = embedder.num_threads, embedder.delegate
        self.notes, self.features = embedder.notes, embedder.features
        self.follows_max_tokens = embedder.follows_max_tokens

    @property
    def capabilities(self) -> Capabilities:
        return self._embedder.capabilities | {"classify": self.classify}

    def classify(self, texts: Sequence[str]) -> list[Classification]:
        return [
            Classification(self._labels, self._head.scores(each.vector), each.truncated)
            for each in self._embed(texts)
        ]


def _require_same_files(folder: Path, head: Head) -> None:
    """An embedder that lacks one of its settings would still serve, with other vectors."""
    found = files_in(folder)
    for name in sorted(head.files.keys() - found.keys()):
        raise IncompleteModel(f"waiting for {EMBEDDER}/{name[:200]}, which its head lists.")
    for name, path in found.items():
        if crc_of(path) != head.files.get(name):
            raise InvalidModel(
                f"{EMBEDDER}/{name} is not a file that it was trained on. Copy the model again, "
                "or train it on this embedder."
            )
