"""Emits a BERT encoder's operators, straight from its weights."""

from typing import Generic, Protocol, TypeVar

from targets.checkpoint.source import Checkpoint
from targets.checkpoint.weights import Floats

Tensor = TypeVar("Tensor")
Shape = tuple[int, ...]

ANY = -1
"""A size that follows from the inputs."""


class Builder(Protocol[Tensor]):
    """Writes one runtime's graph."""

    def input(self, name: str, shape: Shape) -> Tensor: ...

    def add(self, x: Tensor, y: Tensor) -> Tensor: ...

    def reshape(self, x: Tensor, *shape: int) -> Tensor: ...

    def transpose(self, x: Tensor, *order: int) -> Tensor: ...

    def matmul(self, x: Tensor, y: Tensor, *, transpose_y: bool = False) -> Tensor: ...

    def dense(self, x: Tensor, matrix: Floats, bias: Floats, *, exact: bool = False) -> Tensor: ...

    def layer_norm(self, x: Tensor, gain: Floats, bias: Floats, epsilon: float) -> Tensor: ...

    def activate(self, x: Tensor, name: str) -> Tensor: ...


class Emitter(Generic[Tensor]):
    """Works on [tokens, width] tensors, with no batch axis. A mask keeps texts apart."""

    def __init__(self, build: Builder[Tensor], checkpoint: Checkpoint) -> None:
        self._build: Builder[Tensor] = build
        self._checkpoint = checkpoint
        self._model = checkpoint.architecture
        self._weights = checkpoint.weights

    def packed_encoder(self) -> Tensor:
        """The graph that `PackedEncoder` runs: summed embeddings in, and states or logits out."""
        build = self._build
        embedded = build.input("embedded", (ANY, self._model.width))
        mask = build.input("mask", (ANY, ANY))
        if not self._checkpoint.needs_only_first_token:
            return self._layers(embedded, mask, self._model.layers)
        picker = build.input("picker", (ANY, ANY))
        states = self.picked_states(embedded, mask, picker, build.matmul(picker, mask))
        classes = self._checkpoint.classes
        return self.logits(states, classes) if classes else states

    def picked_states(
        self, embedded: Tensor, mask: Tensor, picker: Tensor, picked_mask: Tensor
    ) -> Tensor:
        """The final states of a few tokens, for which alone the last layer does most of its work.

        `picker` has a one-hot row for each of them. Masks are added to the attention scores.
        """
        last = self._model.layers - 1
        states = self._layers(embedded, mask, last)
        # A product, unlike GATHER, keeps the whole graph in XNNPACK.
        return self._layer(last, self._build.matmul(picker, states), states, picked_mask)

    def logits(self, first_states: Tensor, classes: int) -> Tensor:
        """The head is small, so it is never quantised."""
        build, names, width = self._build, self._model.names, self._model.width
        pooled = build.dense(first_states, *self._read(names.pooler, width, width), exact=True)
        pooled = build.activate(pooled, names.pooler_activation)
        return build.dense(pooled, *self._read(names.classifier, classes, width), exact=True)

    def _layers(self, embedded: Tensor, mask: Tensor, count: int) -> Tensor:
        states = self._norm(embedded, "embeddings.LayerNorm")
        for index in range(count):
            states = self._layer(index, states, states, mask)
        return states

    def _layer(self, index: int, queries: Tensor, states: Tensor, mask: Tensor) -> Tensor:
        build, model, names = self._build, self._model, self._model.names
        layer, width, inner_width = f"{names.layer}.{index}", model.width, model.inner_width
        attended = self._attend(layer, queries, states, mask)
        attended = build.dense(attended, *self._read(f"{layer}.{names.attended}", width, width))
        x = self._norm(build.add(attended, queries), f"{layer}.{names.attended_norm}")
        inner = build.dense(x, *self._read(f"{layer}.{names.expand}", inner_width, width))
        inner = build.activate(inner, model.activation)
        change = build.dense(inner, *self._read(f"{layer}.{names.contract}", width, inner_width))
        return self._norm(build.add(change, x), f"{layer}.{names.output_norm}")

    def _attend(self, layer: str, queries: Tensor, states: Tensor, mask: Tensor) -> Tensor:
        build, model, names = self._build, self._model, self._model.names
        head_width = model.width // model.heads

        def by_head(x: Tensor, name: str, scale: float = 1) -> Tensor:
            matrix, bias = self._read(f"{layer}.{name}", model.width, model.width)
            projected = build.dense(x, matrix * scale, bias * scale)
            return build.transpose(build.reshape(projected, ANY, model.heads, head_width), 1, 0, 2)

        query = by_head(queries, names.query, head_width**-0.5)
        scores = build.matmul(query, by_head(states, names.key), transpose_y=True)
        attention = build.activate(build.add(scores, mask), "softmax")
        mixed = build.matmul(attention, by_head(states, names.value))
        return build.reshape(build.transpose(mixed, 1, 0, 2), ANY, model.width)

    def _norm(self, x: Tensor, name: str) -> Tensor:
        gain, bias = self._read(name, self._model.width)
        return self._build.layer_norm(x, gain, bias, self._model.epsilon)

    def _read(self, name: str, *shape: int) -> tuple[Floats, Floats]:
        read = self._weights.read
        return read(f"{name}.weight", *shape), read(f"{name}.bias", shape[0])
