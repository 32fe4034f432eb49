"""The client for asyncio programs."""

import asyncio
import os
import sys
from collections.abc import AsyncIterator, Iterable
from contextlib import closing, suppress
from typing import TYPE_CHECKING, Self

from guide import _results as results
from guide._client import calls
from guide._client.channel import connection_lost, reach_daemon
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

# Varlink answers one call at a time on a connection. Calls beyond this many wait their turn.
_MAX_CONNECTIONS = 16

_Streams = tuple[asyncio.StreamReader, asyncio.StreamWriter]
_DROPPED = (ConnectionError, asyncio.IncompleteReadError)


class AsyncClient:
    """`Client` for asyncio. Calls may overlap, and cancelling one abandons only that one."""

    def __init__(self, home: str | os.PathLike[str] | None = None, *, start: bool = True) -> None:
        self._paths = Paths.find(home)
        self._start = start
        self._idle: list[_Streams] = []
        self._slots = asyncio.Semaphore(_MAX_CONNECTIONS)
        self._connecting = asyncio.Lock()

    async def classify(
        self, target: str, text: str, top_k: int | None = None, *, timeout_ms: int | None = None
    ) -> results.ClassifyResult:
        """The `top_k` best categories for `text`: 5 by default, and all of them for 0."""
        return await self._ask(Classify(target, text, top_k, timeout_ms=timeout_ms))

    async def classify_batch(
        self,
        target: str,
        texts: Iterable[str],
        top_k: int | None = None,
        *,
        timeout_ms: int | None = None,
    ) -> results.BatchResult:
        """Classify many texts with one model. A bad text fails only its own outcome."""
        return await self._ask(ClassifyBatch(target, listed(texts), top_k, timeout_ms=timeout_ms))

    async def embed(
        self, target: str, texts: Iterable[str], *, timeout_ms: int | None = None
    ) -> results.EmbedResult:
        return await self._ask(Embed(target, listed(texts), timeout_ms=timeout_ms))

    async def rerank(
        self, target: str, query: str, texts: Iterable[str], *, timeout_ms: int | None = None
    ) -> results.RerankResult:
        """How relevant each text is to `query`."""
        return await self._ask(Rerank(target, query, listed(texts), timeout_ms=timeout_ms))

    async def run(
        self,
        target: str,
        inputs: "Inputs",
        *,
        signature: str | None = None,
        lod: "Offsets | None" = None,
        timeout_ms: int | None = None,
    ) -> results.RunResult:
        """Run a model on numpy arrays: a dict by name, a list by position, or a single array."""
        return await self._ask(Run(target, encoded(inputs, lod), signature, timeout_ms=timeout_ms))

    async def get_topics(
        self, hosts: Iterable[str], *, timeout_ms: int | None = None
    ) -> results.TopicsResult:
        """The topics that Chrome would give each host, from the target `page_topics_v2`."""
        return await self._ask(GetTopics(listed(hosts), timeout_ms=timeout_ms))

    async def get_status(self) -> results.Status:
        return await self._call(calls.get_status())

    async def watch(self) -> AsyncIterator[results.Target]:
        """Each target's current state, and then every change."""
        call, start = calls.watch(), self._start
        while True:
            reader, writer = await self._connect(start=start)
            with closing(writer), suppress(*_DROPPED):
                writer.write(call.encode())
                while True:
                    yield call.decode(await _receive(reader))
            start = False  # Follow an upgrade, but never undo `guide stop`.

    async def add(self, target: str, path: str | os.PathLike[str]) -> results.Target:
        """Deliver the file or folder at `path`, and wait until it serves or is refused."""
        return await self._call(calls.add(target, path))

    async def close(self) -> None:
        """Close the connections. A later call opens another."""
        while self._idle:
            self._idle.pop()[1].close()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *exception: object) -> None:
        await self.close()

    async def _ask(self, task: Task[Result]) -> Result:
        return await self._call(calls.ask(task))

    async def _call(self, call: calls.Call[Result]) -> Result:
        message = call.encode()
        async with self._slots:
            try:
                reply = await _exchange(message, await self._idle_or_new(), self._idle)
            except _DROPPED:
                await self.close()  # The other idle connections led to the same daemon.
                try:
                    reply = await _exchange(
                        message, await self._connect(start=self._start), self._idle
                    )
                except _DROPPED:
                    raise connection_lost(self._paths) from None
        return call.decode(reply)

    async def _idle_or_new(self) -> _Streams:
        return self._idle.pop() if self._idle else await self._connect(start=self._start)

    async def _connect(self, *, start: bool) -> _Streams:
        async with self._connecting:  # One start of the daemon is enough.
            connection = await asyncio.to_thread(reach_daemon, self._paths, start=start)
        return await asyncio.open_unix_connection(sock=connection, limit=sys.maxsize)


async def _exchange(message: bytes, streams: _Streams, idle: list[_Streams]) -> bytes:
    """Send a call and read its reply. Only then is the connection fit to go back to `idle`."""
    reader, writer = streams
    try:
        if writer.is_closing():
            raise ConnectionResetError
        writer.write(message)
        reply = await _receive(reader)
    except BaseException:
        writer.transport.abort()
        raise
    idle.append(streams)
    return reply


async def _receive(reader: asyncio.StreamReader) -> bytes:
    return (await reader.readuntil(b"\0"))[:-1]
