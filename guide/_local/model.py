"""The public face. It imports only the standard library until a model is loaded."""

import os
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Literal

from guide import _results as results
from guide._tasks.classify import Classify, ClassifyBatch
from guide._tasks.classify_image import ClassifyImage, ImageFile, as_base64
from guide._tasks.embed import Embed
from guide._tasks.entities import FindEntities
from guide._tasks.rerank import Rerank
from guide._tasks.run import Run, encoded
from guide._tasks.split import Split
from guide._tasks.task import NO_TARGET, Result, Task
from guide._tasks.topics import GetTopics
from guide._tasks.work import listed

if TYPE_CHECKING:
    from guide._local.engine import Engine
    from guide._tasks.run import Inputs, Offsets


def load(
    path: str | os.PathLike[str],
    *,
    num_threads: int = -1,
    precision: Literal["exact", "int8", "fp16"] = "exact",
    delegate: str = "auto",
) -> "Model":
    """Load a model's file, folder or archive, or the highest good one of its numbered versions.

    The options are the daemon's settings of the same names, and a wrong one raises ValueError.
    Raises ModelFileNotAvailable if nothing is there, and ModelFileNotValid if the daemon would
    refuse it.
    """
    from guide._local.engine import open_engine

    options = {"num_threads": num_threads, "precision": precision, "delegate": delegate}
    opened = open_engine(path, options)
    return Model(opened.model, opened.version.name, opened.passed_over)


class Model:
    """What `load` returns. It answers as Client does, without a target or a timeout.

    Threads may share one, and take turns. It survives a fork, and whatever happens to the files
    that it came from. A pickle holds the model itself, and so works on another machine.
    """

    def __init__(self, engine: "Engine", version: str, passed_over: Sequence[str]) -> None:
        self._engine = engine
        self._version = version
        self._passed_over = passed_over

    @property
    def version(self) -> str:
        return self._version

    @property
    def digest(self) -> str:
        return self._engine.digest

    @property
    def notes(self) -> list[str]:
        """Which versions were passed over, and how the model was tuned on this machine."""
        return [*self._passed_over, *self._engine.notes()]

    def classify(
        self,
        text: str,
        top_k: int | None = None,
        *,
        long_text: str | None = None,
        labels: list[str] | None = None,
        template: str | None = None,
        multi_label: bool | None = None,
        text_pair: str | None = None,
        digest: str | None = None,
    ) -> results.ClassifyResult:
        """The `top_k` best categories for `text`: 5 by default, and all of them for 0.

        `long_text` is "truncate", "refuse", or the "mean" or "max" of all passages. `labels` are
        your own, for an entailment model or an embedder. Only a model with `digest` answers.
        """
        options = long_text, labels, template, multi_label, text_pair
        return self._ask(Classify(NO_TARGET, text, top_k, *options, digest=digest))

    def classify_batch(
        self,
        texts: Iterable[str],
        top_k: int | None = None,
        *,
        long_text: str | None = None,
        labels: list[str] | None = None,
        template: str | None = None,
        multi_label: bool | None = None,
        digest: str | None = None,
    ) -> results.BatchResult:
        """Classify many texts. A bad text fails only its own outcome."""
        options = top_k, long_text, labels, template, multi_label
        return self._ask(ClassifyBatch(NO_TARGET, listed(texts), *options, digest=digest))

    def classify_image(
        self, image: ImageFile, top_k: int | None = None, *, digest: str | None = None
    ) -> results.ImageResult:
        """The `top_k` best categories for an image file: its bytes, its Path, or its base64."""
        return self._ask(ClassifyImage(NO_TARGET, as_base64(image), top_k, digest=digest))

    def embed(
        self,
        texts: Iterable[str],
        *,
        long_text: str | None = None,
        prompt_name: str | None = None,
        dimensions: int | None = None,
        digest: str | None = None,
    ) -> results.EmbedResult:
        """A vector for each text. With `long_text="mean"`, it stands for all of a long one."""
        options = long_text, prompt_name, dimensions
        return self._ask(Embed(NO_TARGET, listed(texts), *options, digest=digest))

    def rerank(
        self,
        query: str,
        texts: Iterable[str],
        *,
        long_text: str | None = None,
        digest: str | None = None,
    ) -> results.RerankResult:
        """How relevant each text is to `query`. With `long_text="max"`, its best passage counts."""
        return self._ask(Rerank(NO_TARGET, query, listed(texts), long_text, digest=digest))

    def split(
        self,
        text: str,
        max_tokens: int | None = None,
        overlap_tokens: int | None = None,
        *,
        digest: str | None = None,
    ) -> results.SplitResult:
        """Cut `text` into passages that the model reads whole."""
        return self._ask(Split(NO_TARGET, text, max_tokens, overlap_tokens, digest=digest))

    def find_entities(self, text: str, *, digest: str | None = None) -> results.EntitiesResult:
        """The names in all of `text`, in their order."""
        return self._ask(FindEntities(NO_TARGET, text, digest=digest))

    def run(
        self,
        inputs: "Inputs",
        *,
        signature: str | None = None,
        lod: "Offsets | None" = None,
        digest: str | None = None,
    ) -> results.RunResult:
        """Run the model on numpy arrays: a dict by name, a list by position, or a single array."""
        return self._ask(Run(NO_TARGET, encoded(inputs, lod), signature, digest=digest))

    def get_topics(
        self, hosts: Iterable[str], *, digest: str | None = None
    ) -> results.TopicsResult:
        """The topics that Chrome would give each host, if this is its Topics model."""
        return self._ask(GetTopics(listed(hosts), digest=digest))

    def __repr__(self) -> str:
        return f"<guide.Model {self._engine.name}, version {self.version}>"

    def _ask(self, task: Task[Result]) -> Result:
        return self._engine.ask(task, self._version)
