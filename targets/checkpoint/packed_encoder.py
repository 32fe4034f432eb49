"""Runs an emitted graph on several texts at once, laid end to end with no padding."""

from collections.abc import Callable, Iterator, Sequence

import numpy as np

from targets.checkpoint.source import Checkpoint
from targets.checkpoint.truncation import Tokens
from targets.checkpoint.weights import Floats

_MASKED = np.float32(-1e30)


class PackedEncoder:
    def __init__(
        self,
        checkpoint: Checkpoint,
        graph: Callable[[Sequence[Floats]], Floats],
        tokens_per_run: int,
    ) -> None:
        """A text of more than `tokens_per_run` runs alone."""
        model, weights = checkpoint.architecture, checkpoint.weights
        self._graph = graph
        self._tokens_per_run = tokens_per_run
        self._model = model
        self._first_only = checkpoint.needs_only_first_token
        self._gives_logits = checkpoint.classes is not None
        rows = {"word": model.words, "position": model.positions, "token_type": model.segments}
        self._tables = {
            name: weights.table(f"embeddings.{name}_embeddings.weight", count, model.width)
            for name, count in rows.items()
            if count
        }

    def __call__(self, texts: Sequence[Tokens]) -> list[Floats]:
        """For each text, its logits, or else its tokens' states."""
        return [output for run in _runs(texts, self._tokens_per_run) for output in self._run(run)]

    def _run(self, texts: Sequence[Tokens]) -> list[Floats]:
        lengths = [len(text.ids) for text in texts]
        starts = np.cumsum([0, *lengths[:-1]])
        owners = np.repeat(np.arange(len(texts)), lengths)
        inputs = [
            np.concatenate([self._embed(text) for text in texts]),
            np.where(owners[:, None] == owners, np.float32(0), _MASKED),
        ]
        if self._first_only:
            inputs.append((starts[:, None] == np.arange(len(owners))).astype(np.float32))
        output = self._graph(inputs)
        if len(texts) > 1 and not np.isfinite(output).all():  # No mask holds back a NaN.
            return [self._run([text])[0] for text in texts]
        if self._gives_logits:
            return list(output)
        return np.split(output, len(texts) if self._first_only else starts[1:])

    def _embed(self, text: Tokens) -> Floats:
        ids = np.array(text.ids, np.intp)
        positions = np.arange(len(ids))
        if (padding := self._model.padding_id) is not None:
            positions = np.cumsum(ids != padding) * (ids != padding) + padding
        embedded = self._tables["word"][ids]
        if self._model.segments:
            segments = np.minimum(text.segments, self._model.segments - 1)
            embedded += self._tables["token_type"][segments]
        embedded += self._tables["position"][positions]
        return embedded


def _runs(texts: Sequence[Tokens], most_tokens: int) -> Iterator[list[Tokens]]:
    run: list[Tokens] = []
    length = 0
    for text in texts:
        if run and length + len(text.ids) > most_tokens:
            yield run
            run, length = [], 0
        run.append(text)
        length += len(text.ids)
    if run:
        yield run
