"""Rerank: each text's score."""

from collections.abc import Sequence

from guide._worker.answers import PROBE_TEXTS, LoadedModel, encode_rows, require_finite


def answer(model: LoadedModel, texts: Sequence[str], *, query: str) -> list[bytes]:
    return encode_rows(model.capabilities["rerank"](query, texts))


def probe(model: LoadedModel) -> None:
    require_finite([model.capabilities["rerank"](PROBE_TEXTS[1], PROBE_TEXTS)])
