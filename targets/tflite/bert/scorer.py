"""Feeds token ids to a BERT graph, padded or compact."""

from collections.abc import Sequence
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from targets.errors import InvalidModel
from targets.held_file import HeldFile
from targets.runtimes.litert import Kernels, TensorSpec
from targets.runtimes.litert.session import LiteRtSession
from targets.tflite.classifier import NotAClassifier, check_scores, find_tensor, read_scores
from targets.tflite.format.metadata import BERT_INPUTS, Metadata

# Resizing the graph takes as long as scoring a host name, so it is not worth it for fewer texts.
_FEWEST_TOGETHER = 3
_TOGETHER = 0
"""In place of a length, it keys the session that takes several texts."""


class Scorer:
    """One graph: the delivered one, or a shorter one made from it."""

    def __init__(self, model: HeldFile | bytes, metadata: Metadata, kernels: Kernels) -> None:
        self._session = session = LiteRtSession(model, kernels)
        self.length = _fixed_length(session.inputs)
        """None if the graph takes any length."""

        names = [each.name for each in metadata.inputs[:3]]
        self.has_named_inputs = sorted(names) == sorted(BERT_INPUTS)
        roles = names if self.has_named_inputs else list(BERT_INPUTS)
        self.ids_position, self._mask = roles.index("ids"), roles.index("mask")
        self._dtypes = [each.dtype for each in session.inputs]

        output = find_tensor("probability", metadata.outputs, session.outputs)
        if output is None and len(session.outputs) != 1:
            raise NotAClassifier(
                f"it has {len(session.outputs)} outputs, and none is named `probability`. "
                "Give the scores that name in its metadata."
            )
        self.output_position = output or 0
        self.output = session.outputs[self.output_position]
        check_scores(self.output)

    def feed(self, ids: Sequence[int]) -> list[NDArray[Any]]:
        """The graph's inputs for these ids, which must fit."""
        count = len(ids)
        shape = (1, self.length or count)
        arrays = [np.zeros(shape, dtype) for dtype in self._dtypes]
        arrays[self.ids_position][0, :count] = ids
        arrays[self._mask][0, :count] = 1
        return arrays

    def score(self, ids: Sequence[int]) -> NDArray[np.float32]:
        self._session.run(self.feed(ids))
        return read_scores(self._session, self.output)

    def score_all(self, texts: Sequence[Sequence[int]]) -> list[NDArray[np.float32]]:
        return list(map(self.score, texts))


class CompactScorer:
    """Keeps up to `most_sessions` open, each still sized for the last length that it took."""

    def __init__(self, graph: HeldFile | bytes, kernels: Kernels, most_sessions: int = 1) -> None:
        self._graph = graph
        self._kernels = kernels
        self._most_sessions = most_sessions
        self._sessions: dict[int, LiteRtSession] = {}
        """The least recently used comes first."""

    def score(self, ids: Sequence[int]) -> NDArray[np.float32]:
        return self._run(len(ids), [ids])[0]

    def score_all(self, texts: Sequence[Sequence[int]]) -> list[NDArray[np.float32]]:
        """The texts have one length. Each gets the very scores that it would get alone."""
        if len(texts) < _FEWEST_TOGETHER and self._most_sessions > 1:
            return list(map(self.score, texts))
        return self._run(_TOGETHER, texts)

    def _run(self, key: int, texts: Sequence[Sequence[int]]) -> list[NDArray[np.float32]]:
        sessions = self._sessions
        session = sessions[key] = sessions.pop(key) if key in sessions else self._spare_session()
        ids = np.array([[each] for each in texts], session.inputs[0].dtype)
        session.run([ids, _positions(ids.shape[2], ids.dtype)])
        scores = session.read(session.outputs[0])
        return [scores[row, 0, 0] for row in range(len(texts))]

    def _spare_session(self) -> LiteRtSession:
        if len(self._sessions) < self._most_sessions:
            return LiteRtSession(self._graph, self._kernels)
        return self._sessions.pop(next(iter(self._sessions)))


@cache
def _positions(length: int, dtype: np.dtype[Any]) -> NDArray[Any]:
    return np.arange(length, dtype=dtype)[None, None]


def _fixed_length(inputs: Sequence[TensorSpec]) -> int | None:
    are_rows = all(len(each.shape) == 2 and each.shape[0] == 1 for each in inputs)
    are_integers = all(each.dtype in (np.int32, np.int64) for each in inputs)
    if len(inputs) == 3 and are_rows and are_integers:
        lengths = {each.signature[1] for each in inputs}
        if lengths == {-1}:
            return None
        if len(lengths) == 1 and min(lengths) >= 2:
            return min(lengths)
    raise InvalidModel(
        f"its inputs are {', '.join(each.describe() for each in inputs)}. Export it with three "
        "(ids, segment_ids, mask), each int32 or int64 [1, L], with the same L of 2 or more."
    )
