"""Embed: each text's vector."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from guide._errors import EmptyOrInvalidInput
from guide._worker.answers import PROBE_TEXTS, LoadedModel, encode_rows, require_finite
from targets.executor import Embedding, Prompt


def answer(
    model: LoadedModel,
    texts: Sequence[str],
    *,
    prompt_name: str | None = None,
    dimensions: int | None = None,
) -> list[bytes]:
    embed = model.capabilities["embed"]
    if prompt_name is not None:
        embed = prompt_named(model, prompt_name).embed
    return encode(model, embed(texts), dimensions)


def probe(model: LoadedModel) -> None:
    require_finite(each.vector for each in model.capabilities["embed"](PROBE_TEXTS))


def prompt_named(model: LoadedModel, name: str) -> Prompt:
    prompts = model.executor.features.prompts
    if name not in prompts:
        choice = f"Choose {' or '.join(prompts)}, or leave it out" if prompts else "Leave it out"
        raise EmptyOrInvalidInput(f"The model has no prompt of this prompt_name. {choice}.")
    return prompts[name]


def encode(model: LoadedModel, results: Sequence[Embedding], dimensions: int | None) -> list[bytes]:
    rows = np.array([each.vector for each in results])
    if dimensions and dimensions != (width := rows.shape[1]):
        if dimensions > width:
            raise EmptyOrInvalidInput(f"dimensions must be at most the model's own, {width}.")
        rows = rows[:, :dimensions]
        rows = normalised(rows) if model.executor.features.normalises else rows
    return encode_rows(rows, results)


def normalised(vectors: NDArray[np.float32]) -> NDArray[np.float32]:
    lengths = np.linalg.norm(vectors, axis=-1, keepdims=True).clip(min=1e-12)
    scaled: NDArray[np.float32] = vectors / lengths
    return scaled
