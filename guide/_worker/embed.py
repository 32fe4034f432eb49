"""Embed and Rerank: encodes the numbers that a model gives each text."""

import json
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from guide._worker.probes import PROBE_TEXTS, require_finite
from guide._worker.wire import Failure
from targets.executor import Executor


def answer_embed(embedder: Executor, texts: Sequence[str]) -> list[bytes]:
    return _encode_each(embedder.capabilities["embed"](texts))


def answer_rerank(reranker: Executor, texts: Sequence[str], *, query: str) -> list[bytes]:
    return _encode_each(reranker.capabilities["rerank"](query, texts))


def probe_embed(embedder: Executor) -> None:
    require_finite([embedder.capabilities["embed"](PROBE_TEXTS)])


def probe_rerank(reranker: Executor) -> None:
    require_finite([reranker.capabilities["rerank"](PROBE_TEXTS[1], PROBE_TEXTS)])


def _encode_each(answers: NDArray[np.float32]) -> list[bytes]:
    if not np.isfinite(answers).all():
        raise Failure("Unknown", "The model's answer is not a number. Report it to its publisher.")
    return [json.dumps(answer, separators=(",", ":")).encode() for answer in answers.tolist()]
