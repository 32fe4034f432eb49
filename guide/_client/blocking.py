"""The client for ordinary programs."""

import os
from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING, Self

from guide import _results as results
from guide._client import calls
from guide._client.channel import Channel
from guide._paths import Paths
from guide._tasks.classify import Classify, ClassifyBatch
from guide._tasks.embed import Embed
from guide._tasks.rerank import Rerank
from guide._tasks.run import Run, encoded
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
        self, target: str, text: str, top_k: int | None = None, *, timeout_ms: int | None = None
    ) -> results.ClassifyResult:
        """The `top_k` best categories for `text`: 5 by default, and all of them for 0."""
        return self._ask(Classify(target, text, top_k, timeout_ms=timeout_ms))

    def classify_batch(
        self,
        target: str,
        texts: Iterable[str],
        top_k: int | None = None,
        *,
        timeout_ms: int | None = None,
    ) -> results.BatchResult:
        """Classify many texts with one model. A bad text fails only its own outcome."""
        return self._ask(ClassifyBatch(target, listed(texts), top_k, timeout_ms=timeout_ms))

    def embed(
        self, target: str, texts: Iterable[str], *, timeout_ms: int | None = None
    ) -> results.EmbedResult:
        return self._ask(Embed(target, listed(texts), timeout_ms=timeout_ms))

    def rerank(
        self, target: str, query: str, texts: Iterable[str], *, timeout_ms: int | None = None
    ) -> results.RerankResult:
        """How relevant each text is to `query`."""
        return self._ask(Rerank(target, query, listed(texts), timeout_ms=timeout_ms))

    def run(
        self,
        target: str,
        inputs: "Inputs",
        *,
        signature: str | None = None,
        lod: "Offsets | None" = None,
        timeout_ms: int | None = None,
    ) -> results.RunResult:
        """Run a model on numpy arrays: a dict by name, a list by position, or a single array."""
        return self._ask(Run(target, encoded(inputs, lod), signature, timeout_ms=timeout_ms))

    def get_topics(
        self, hosts: Iterable[str], *, timeout_ms: int | None = None
    ) -> results.TopicsResult:
        """The topics that Chrome would give each host, from the target `page_topics_v2`."""
        return self._ask(GetTopics(listed(hosts), timeout_ms=timeout_ms))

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
