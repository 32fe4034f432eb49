"""The client for ordinary programs."""

import os
from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING, Self

from guide._client import calls
from guide._client.channel import Channel
from guide._paths import Paths
from guide._results import (
    BatchResult,
    ClassifyResult,
    EmbedResult,
    RerankResult,
    RunResult,
    Status,
    Target,
    TopicsResult,
)

if TYPE_CHECKING:
    from guide._client.tensor_calls import Inputs, Offsets


class Client:
    """Talks to the daemon. Threads may share one, and their calls then run side by side.

    `home` takes the place of GUIDE_HOME. A daemon is started when none runs, unless `start` is
    false. If the connection drops, the call is tried once more.
    """

    def __init__(self, home: str | os.PathLike[str] | None = None, *, start: bool = True) -> None:
        self._paths = Paths.find(home)
        self._start = start
        self._idle: list[Channel] = []

    def classify(
        self, target: str, text: str, top_k: int | None = None, *, timeout_ms: int | None = None
    ) -> ClassifyResult:
        """The `top_k` best categories for `text`: 5 by default, and all of them for 0."""
        return self._call(calls.classify(target, text, top_k, timeout_ms))

    def classify_batch(
        self,
        target: str,
        texts: Iterable[str],
        top_k: int | None = None,
        *,
        timeout_ms: int | None = None,
    ) -> BatchResult:
        """Classify many texts with one model. A bad text fails only its own outcome."""
        return self._call(calls.classify_batch(target, texts, top_k, timeout_ms))

    def embed(
        self, target: str, texts: Iterable[str], *, timeout_ms: int | None = None
    ) -> EmbedResult:
        return self._call(calls.embed(target, texts, timeout_ms))

    def rerank(
        self, target: str, query: str, texts: Iterable[str], *, timeout_ms: int | None = None
    ) -> RerankResult:
        """How relevant each text is to `query`."""
        return self._call(calls.rerank(target, query, texts, timeout_ms))

    def run(
        self,
        target: str,
        inputs: "Inputs",
        *,
        signature: str | None = None,
        lod: "Offsets | None" = None,
        timeout_ms: int | None = None,
    ) -> RunResult:
        """Run a model on numpy arrays: a dict by name, a list by position, or a single array."""
        from guide._client import tensor_calls

        return self._call(tensor_calls.run(target, inputs, signature, lod, timeout_ms))

    def get_topics(self, hosts: Iterable[str], *, timeout_ms: int | None = None) -> TopicsResult:
        """The topics that Chrome would give each host, from the target `page_topics_v2`."""
        return self._call(calls.get_topics(hosts, timeout_ms))

    def get_status(self) -> Status:
        return self._call(calls.get_status())

    def watch(self) -> Iterator[Target]:
        """Each target's current state, and then every change."""
        return Channel(self._paths, start=self._start).stream(calls.watch())

    def add(self, target: str, path: str | os.PathLike[str]) -> Target:
        """Deliver the file or folder at `path`, and wait until it serves or is refused."""
        return self._call(calls.add(target, path))

    def close(self) -> None:
        """Close the connections. A later call opens another."""
        idle, self._idle = self._idle, []
        for channel in idle:
            channel.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def _call(self, call: calls.Call[calls.Result]) -> calls.Result:
        try:
            channel = self._idle.pop()
        except IndexError:
            channel = Channel(self._paths, start=self._start)
        try:
            return channel.call(call)
        finally:
            self._idle.append(channel)
