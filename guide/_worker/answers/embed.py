"""Embed: each text's vector."""

from collections.abc import Sequence

import numpy as np

from guide._worker.answers import PROBE_TEXTS, LoadedModel, encode_rows, require_finite


def answer(model: LoadedModel, texts: Sequence[str]) -> list[bytes]:
    return encode_rows(np.array([each.vector for each in model.capabilities["embed"](texts)]))


def probe(model: LoadedModel) -> None:
    require_finite(each.vector for each in model.capabilities["embed"](PROBE_TEXTS))
