"""Rerank: each text's score."""

from collections.abc import Sequence

import numpy as np

from guide._worker.answers import PROBE_TEXTS, LoadedModel, encode_rows, require_finite
from targets.executor import Relevance


def answer(model: LoadedModel, texts: Sequence[str], *, query: str) -> list[bytes]:
    return encode(model.capabilities["rerank"](query, texts))


def encode(results: Sequence[Relevance]) -> list[bytes]:
    return encode_rows(np.array([each.score for each in results], np.float32), results)


def probe(model: LoadedModel) -> None:
    results = model.capabilities["rerank"](PROBE_TEXTS[1], PROBE_TEXTS)
    require_finite([np.array([each.score for each in results])])
