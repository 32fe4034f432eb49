"""For Triton's clients: each text's best categories, with their places among the scores."""

from collections.abc import Sequence

import numpy as np

from guide._errors import Unknown
from guide._worker.answers import LoadedModel
from guide._worker.answers.steps import compact
from targets import ranking
from targets.embedding_networks import UNDETERMINED
from targets.executor import Classification

_NO_CLASS = [UNDETERMINED]
"""What a memory image gives a text that is too short. It is none of the model's classes."""


def answer(model: LoadedModel, texts: Sequence[str], *, top_k: int) -> list[bytes]:
    return [_encode(result, top_k) for result in model.capabilities["classify"](texts)]


def _encode(result: Classification, top_k: int) -> bytes:
    if not np.isfinite(result.scores).all():
        raise Unknown("The model gave a score that is not a number. Report it to its publisher.")
    labels, scores = result.labels, result.scores.tolist()
    categories = [
        {"label": labels[at], "score": scores[at], "index": -1 if labels == _NO_CLASS else at}
        for at in ranking.top_k(result.scores, top_k).tolist()
    ]
    return compact({"categories": categories} | ({"truncated": True} if result.truncated else {}))
