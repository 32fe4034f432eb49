"""The public interface, org.optimizationguide."""

import asyncio
import json
from collections.abc import AsyncGenerator
from contextlib import aclosing
from dataclasses import replace
from typing import Annotated

from pydantic import Field

from guide._daemon.execution import Executions, Job
from guide._errors import GuideError, LimitExceeded, error_named
from guide._lifecycle.manager import Manager
from guide._lifecycle.status import status_of
from guide._lifecycle.versions import Version
from guide._texts import (
    DEFAULT_TOP_K,
    failed_outcome,
    first_of,
    measure,
    measure_all,
    placed,
    topics_by_column,
    without,
)
from guide._varlink.dispatch import Method, Request
from guide._varlink.messages import encode_json

_TOPICS_TARGET = "page_topics_v2"
_TEXT_LIMIT = "limits.max_text_bytes"

_Count = Annotated[int, Field(ge=0, lt=1 << 63)]


class _ModelCall(Request):
    target: str
    timeout_ms: _Count | None = None


class _Classify(_ModelCall):
    text: str
    top_k: _Count | None = None


class _Texts(_ModelCall):
    texts: Annotated[list[str], Field(fail_fast=True)]


class _ClassifyBatch(_Texts):
    top_k: _Count | None = None


class _Rerank(_Texts):
    query: str


class _GetTopics(Request):
    hosts: Annotated[list[str], Field(fail_fast=True)]
    timeout_ms: _Count | None = None


class _Tensor(Request):
    name: str | None = None
    dtype: str
    shape: Annotated[list[int], Field(fail_fast=True)]
    data: str
    lod: list[Annotated[list[int], Field(fail_fast=True)]] | None = None

    @property
    def size(self) -> int:
        return len(self.data) * 3 // 4 - self.data[-2:].count("=")


class _Run(_ModelCall):
    inputs: Annotated[list[_Tensor], Field(fail_fast=True)]
    signature: str | None = None


class Service:
    def __init__(self, manager: Manager) -> None:
        self._manager = manager
        self._executions = Executions(manager)

    def methods(self) -> dict[str, Method]:
        return {
            "Classify": self.classify,
            "ClassifyBatch": self.classify_batch,
            "Embed": self.embed,
            "Rerank": self.rerank,
            "Run": self.run,
            "GetTopics": self.get_topics,
            "GetStatus": self.get_status,
            "Watch": self.watch,
        }

    async def classify(self, request: _Classify) -> bytes:
        size = self._measure(request.text)
        if isinstance(size, GuideError):
            job = Job("classify", [], [len(request.text.encode(errors="replace"))], refusal=size)
        else:
            job = Job("classify", [request.text], [size], _ranking(request.top_k))
        version, (outcome,) = await self._executions.run(request.target, job, request.timeout_ms)
        if outcome.startswith(b'{"error"'):
            failure = json.loads(outcome)
            raise error_named(failure["error"], failure["message"])
        return _answered_by(version) + outcome[1:]

    async def classify_batch(self, request: _ClassifyBatch) -> bytes:
        sizes, faults = self._measure_all(request.texts)
        job = Job("classify", without(request.texts, faults), sizes, _ranking(request.top_k))
        version, outcomes = await self._executions.run(request.target, job, request.timeout_ms)
        for place, fault in faults.items():
            outcomes.insert(place, encode_json(failed_outcome(fault)))
        return b'%b"outcomes":[%b]}' % (_answered_by(version), b",".join(outcomes))

    async def embed(self, request: _Texts) -> bytes:
        job = self._job_for_all("embed", request.texts)
        version, rows = await self._executions.run(request.target, job, request.timeout_ms)
        return b'%b"embeddings":[%b]}' % (_answered_by(version), b",".join(rows))

    async def rerank(self, request: _Rerank) -> bytes:
        job = replace(self._job_for_all("rerank", request.texts), options={"query": request.query})
        if isinstance(size := self._measure(request.query), GuideError):
            job = replace(job, refusal=placed(size, "query"))
        else:
            job = replace(job, shared_size=size)
        version, scores = await self._executions.run(request.target, job, request.timeout_ms)
        return b'%b"scores":[%b]}' % (_answered_by(version), b",".join(scores))

    async def run(self, request: _Run) -> bytes:
        inputs, size = [dict(t) for t in request.inputs], sum(t.size for t in request.inputs)
        job = Job("run", [inputs], [size], {"signature": request.signature})
        version, (outputs,) = await self._executions.run(request.target, job, request.timeout_ms)
        return b'%b"outputs":%b}' % (_answered_by(version), outputs)

    async def get_topics(self, request: _GetTopics) -> dict[str, object]:
        job = self._job_for_all("topics", request.hosts, "hosts")
        version, answers = await self._executions.run(_TOPICS_TARGET, job, request.timeout_ms)
        rows = json.loads(b"[%b]" % b",".join(answers))
        return {"version": version.name, "digest": version.digest, **topics_by_column(rows)}

    async def get_status(self, request: Request) -> dict[str, object]:
        manager = self._manager
        await manager.scanner.scan_now()  # So that a model copied in a moment ago is listed.
        extras = {
            "cache_bytes": await asyncio.to_thread(manager.context.snapshots.store.total_bytes),
            "warnings": manager.warnings(),
        }
        targets = [status_of(target) for _, target in sorted(manager.targets.items())]
        return {"targets": targets} | {key: value for key, value in extras.items() if value}

    async def watch(self, request: Request) -> AsyncGenerator[dict[str, object]]:
        async with aclosing(self._manager.status_feed.watch()) as changes:
            async for status in changes:
                yield {"target": status}

    def _job_for_all(self, task: str, texts: list[str], parameter: str = "texts") -> Job:
        sizes, faults = self._measure_all(texts)
        if faults:
            return Job(task, [], sizes[: min(faults)], refusal=first_of(faults, parameter))
        return Job(task, texts, sizes)

    def _measure(self, text: str) -> int | GuideError:
        return measure(text, self._manager.context.settings.limits.max_text_bytes, _TEXT_LIMIT)

    def _measure_all(self, texts: list[str]) -> tuple[list[int], dict[int, GuideError]]:
        limits = self._manager.context.settings.limits
        if len(texts) > (most := limits.max_batch_texts):
            raise LimitExceeded(
                f"The batch has {len(texts):,} texts, over the limit of {most:,}. "
                "Split it, or raise limits.max_batch_texts."
            )
        return measure_all(texts, limits.max_text_bytes, _TEXT_LIMIT)


def _ranking(top_k: int | None) -> dict[str, int]:
    return {"top_k": DEFAULT_TOP_K if top_k is None else top_k}


def _answered_by(version: Version) -> bytes:
    """The start of a reply. Both values are digits and letters, and need no escaping."""
    return f'{{"version":"{version.name}","digest":"{version.digest}",'.encode()
