"""Embed: each text's vector."""

from collections.abc import Sequence

from guide._worker.answers import PROBE_TEXTS, LoadedModel, encode_rows, require_finite


def answer(model: LoadedModel, texts: Sequence[str]) -> list[bytes]:
    return encode_rows(model.capabilities["embed"](texts))


def probe(model: LoadedModel) -> None:
    require_finite([model.capabilities["embed"](PROBE_TEXTS)])
