"""Embeds the texts that a head is trained on."""

from collections.abc import Callable, Sequence

import numpy as np
from numpy.typing import NDArray

from guide._evaluation.model import MeasuredModel
from guide._tasks.embed import Embed
from guide._tasks.task import NO_TARGET
from guide._tasks.work import placed

_BATCH = 32


def embed_all(
    model: MeasuredModel, texts: Sequence[str], show_progress: Callable[[int], None]
) -> tuple[NDArray[np.float32], int]:
    """A row for each text, and how many of them were cut."""
    for number, size in enumerate(map(model.limits.measure, texts), 1):
        if not isinstance(size, int):
            raise placed(size, f"Example {number:,}")
    batches, cut = [], 0
    step = min(_BATCH, model.limits.max_texts)
    for start in range(0, len(texts), step):
        batch = list(texts[start : start + step])
        result, _ = model.ask(Embed(NO_TARGET, batch), len(batch))
        batches.append(np.array(result.embeddings, np.float32))
        cut += len(result.truncated)
        show_progress(start + len(batch))
    return np.concatenate(batches), cut
