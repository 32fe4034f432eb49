"""Text models in the Open Inference Protocol: strings in, and tensors out."""

from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass
from typing import Any

from guide._errors import EmptyOrInvalidInput, error_named
from guide._http.inference_tensors import BYTES, Tensor

Ask = Callable[..., Awaitable[dict[str, Any]]]
"""Calls one of the socket's methods, for the request's target and with its deadline."""
Answer = tuple[str, list[Tensor]]
"""The version that answered, and its outputs."""


@dataclass(frozen=True)
class TextTask:
    inputs: Sequence[str]
    outputs: Sequence[tuple[str, str, list[int]]]
    answer: Callable[[Ask, dict[str, list[str]], int], Awaitable[Answer]]

    def metadata(self) -> dict[str, object]:
        inputs = [(name, BYTES, [1 if name == "query" else -1]) for name in self.inputs]
        return {
            side: [dict(zip(("name", "datatype", "shape"), spec, strict=True)) for spec in specs]
            for side, specs in (("inputs", inputs), ("outputs", self.outputs))
        }

    def texts_in(self, tensors: Sequence[Tensor]) -> dict[str, list[str]]:
        """A lone input may have any name."""
        names = [tensor.name for tensor in tensors] if len(tensors) > 1 else ["text"]
        if sorted(names) != sorted(self.inputs) or any(t.datatype != BYTES for t in tensors):
            raise EmptyOrInvalidInput(f"The model takes {' and '.join(self.inputs)}, as BYTES.")
        return {name: tensor.values() for name, tensor in zip(names, tensors, strict=True)}


async def _classify(ask: Ask, given: dict[str, list[str]], top_k: int) -> Answer:
    reply = await ask("ClassifyBatch", texts=given["text"], top_k=top_k)
    rows = []
    for index, outcome in enumerate(reply["outcomes"]):
        if "error" in outcome:
            raise error_named(outcome["error"], f"text[{index}]: {outcome['message']}")
        rows.append(outcome["categories"])
    # A text that is too short to judge has fewer categories than the others.
    width = max(map(len, rows), default=0)
    padded = [c for row in rows for c in row + [{"label": "", "score": 0}] * (width - len(row))]
    return reply["version"], [
        Tensor.of_values(key, datatype, [len(rows), width], [category[key] for category in padded])
        for key, datatype in (("label", BYTES), ("score", "FP32"))
    ]


async def _embed(ask: Ask, given: dict[str, list[str]], top_k: int) -> Answer:
    reply = await ask("Embed", texts=given["text"])
    rows = reply["embeddings"]
    shape = [len(rows), len(rows[0]) if rows else 0]
    return reply["version"], [Tensor.of_values("embedding", "FP32", shape, rows)]


async def _rerank(ask: Ask, given: dict[str, list[str]], top_k: int) -> Answer:
    if len(given["query"]) != 1:
        raise EmptyOrInvalidInput("The input query must hold exactly one string.")
    reply = await ask("Rerank", query=given["query"][0], texts=given["text"])
    scores = reply["scores"]
    return reply["version"], [Tensor.of_values("score", "FP32", [len(scores)], scores)]


TEXT_TASKS = {
    "rerank": TextTask(["query", "text"], [("score", "FP32", [-1])], _rerank),
    "classify": TextTask(
        ["text"], [("label", BYTES, [-1, -1]), ("score", "FP32", [-1, -1])], _classify
    ),
    "embed": TextTask(["text"], [("embedding", "FP32", [-1, -1])], _embed),
}
