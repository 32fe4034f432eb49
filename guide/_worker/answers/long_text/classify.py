"""Classify with `long_text`."""

import math
from collections.abc import Sequence

from guide._worker.answers import LoadedModel
from guide._worker.answers.classify import encode, pair_classifier
from guide._worker.answers.long_text import WholeTexts, window_beside
from guide._worker.bookmark import Item


def answer(
    model: LoadedModel,
    items: Sequence[Item],
    *,
    long_text: str,
    top_k: int,
    text_pair: str | None = None,
    seconds: float = math.inf,
) -> list[bytes]:
    run = pair_classifier(model, text_pair) if text_pair else model.capabilities["classify"]
    window = window_beside(model, text_pair)
    whole = WholeTexts(model, long_text, window, run, lambda results: encode(results, top_k))
    return whole.answer(items, seconds)
