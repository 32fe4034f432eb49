"""The client for ordinary programs."""

import os
from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING, Self

from guide import _results as results
from guide._client import calls
from guide._client.channel import Channel
from guide._paths import Paths
from guide._tasks.classify import Classify, ClassifyBatch
from guide._tasks.classify_image import ClassifyImage, ImageFile, as_base64
from guide._tasks.embed import Embed
from guide._tasks.entities import FindEntities
from guide._tasks.rerank import Rerank
from guide._tasks.run import Run, encoded
from guide._tasks.split import Split
from guide._tasks.task import Result, Task
from guide._tasks.topics import GetTopics
from guide._tasks.work import listed

if TYPE_CHECKING:
    from guide._tasks.run import Inputs, Offsets


class Client:
    """Talks to the daemon. Threads may share one, and their calls then run side by side.

    `home` takes the place of GUIDE_HOME. A daemon is started when none runs, unless `start` is
    false. A call outlives the daemon's restart, and a client a fork.
    """

    def __init__(self, home: str | os.PathLike[str] | None = None, *, start: bool = True) -> None:
        self._channel = Channel(Paths.find(home), start=start)

    def classify(
        self,
        target: str,
        text: str,
        top_k: int | None = None,
        *,
        long_text: str | None = None,
        labels: list[str] | None = None,
        template: str | None = None,
        multi_label: bool | None = None,
        text_pair: str | None = None,
        digest: str | None = None,
        timeout_ms: int | None = None,
    ) -> results.ClassifyResult:
        """The `top_k` best categories for `text`: 5 by default, and all of them for 0.

        `long_text` is "truncate", "refuse", or the "mean" or "max" of all passages. `labels` are
        your own, for an entailment model or an embedder. Only a model with `digest` answers.
        """
        options = long_text, labels, template, multi_label, text_pair
        return self._ask(
            Classify(target, text, top_k, *options, digest=digest, timeout_ms=timeout_ms)
        )

    def classify_batch(
        self,
        target: str,
        texts: Iterable[str],
        top_k: int | None = None,
        *,
        long_text: str | None = None,
        labels: list[str] | None = None,
        template: str | None = None,
        multi_label: bool | None = None,
        digest: str | None = None,
        timeout_ms: int | None = None,
    ) -> results.BatchResult:
        """Classify many texts with one model. A bad text fails only its own outcome."""
        options = top_k, long_text, labels, template, multi_label
        return self._ask(
            ClassifyBatch(target, listed(texts), *options, digest=digest, timeout_ms=timeout_ms)
        )

    def classify_image(
        self,
        target: str,
        image: ImageFile,
        top_k: int | None = None,
        *,
        digest: str | None = None,
        timeout_ms: int | None = None,
    ) -> results.ImageResult:
        """The `top_k` best categories for an image file: its bytes, its Path, or its base64."""
        return self._ask(
            ClassifyImage(target, as_base64(image), top_k, digest=digest, timeout_ms=timeout_ms)
        )

    def embed(
        self,
        target: str,
        texts: Iterable[str],
        *,
        long_text: str | None = None,
        prompt_name: str | None = None,
        dimensions: int | None = None,
        digest: str | None = None,
        timeout_ms: int | None = None,
    ) -> results.EmbedResult:
        """A vector for each text. With `long_text="mean"`, it stands for all of a long one."""
        options = long_text, prompt_name, dimensions
        return self._ask(
            Embed(target, listed(texts), *options, digest=digest, timeout_ms=timeout_ms)
        )

    def rerank(
        self,
        target: str,
        query: str,
        texts: Iterable[str],
        *,
        long_text: str | None = None,
        digest: str | None = None,
        timeout_ms: int | None = None,
    ) -> results.RerankResult:
        """How relevant each text is to `query`. With `long_text="max"`, its best passage counts."""
        return self._ask(
            Rerank(target, query, listed(texts), long_text, digest=digest, timeout_ms=timeout_ms)
        )

    def split(
        self,
        target: str,
        text: str,
        max_tokens: int | None = None,
        overlap_tokens: int | None = None,
        *,
        digest: str | None = None,
        timeout_ms: int | None = None,
    ) -> results.SplitResult:
        """Cut `text` into passages that the model reads whole."""
        return self._ask(
            Split(target, text, max_tokens, overlap_tokens, digest=digest, timeout_ms=timeout_ms)
        )

    def find_entities(
        self, target: str, text: str, *, digest: str | None = None, timeout_ms: int | None = None
    ) -> results.EntitiesResult:
        """The names in all of `text`, in their order."""
        return self._ask(FindEntities(target, text, digest=digest, timeout_ms=timeout_ms))

    def run(
        self,
        target: str,
        inputs: "Inputs",
        *,
        signature: str | None = None,
        lod: "Offsets | None" = None,
        digest: str | None = None,
        timeout_ms: int | None = None,
    ) -> results.RunResult:
        """Run a model on numpy arrays: a dict by name, a list by position, or a single array."""
        return self._ask(
            Run(target, encoded(inputs, lod), signature, digest=digest, timeout_ms=timeout_ms)
        )

    def get_topics(
        self, hosts: Iterable[str], *, digest: str | None = None, timeout_ms: int | None = None
    ) -> results.TopicsResult:
        """The topics that Chrome would give each host, from the target `page_topics_v2`."""
        return self._ask(GetTopics(listed(hosts), digest=digest, timeout_ms=timeout_ms))

    def get_status(self) -> results.Status:
        return self._channel.call(calls.get_status())

    def watch(self) -> Iterator[results.Target]:
        """Each target's current state, and then every change."""
        return self._channel.stream(calls.watch())

    def add(self, target: str, path: str | os.PathLike[str]) -> results.Target:
        """Deliver the file or folder at `path`, and wait until it serves or is refused."""
        return self._channel.call(calls.add(target, path))

    def close(self) -> None:
        """Close the connections. A later call opens another."""
        self._channel.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def _ask(self, task: Task[Result]) -> Result:
        return self._channel.call(calls.ask(task))
