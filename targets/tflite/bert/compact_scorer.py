"""Feeds token ids to the compact graph."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from targets.runtimes.litert import Kernels
from targets.runtimes.litert.session import LiteRtSession

# Resizing the graph takes as long as scoring a host name, so it is not worth it for fewer texts.
_FEWEST_TOGETHER = 3
_TOGETHER = 0
"""In place of a length, it keys the session that takes several texts."""


class CompactScorer:
    """Keeps up to `most_sessions` open, each still sized for the last length that it took."""

    def __init__(self, graph: Path | bytes, kernels: Kernels, most_sessions: int = 1) -> None:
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
        session.run([ids, np.arange(ids.shape[2], dtype=ids.dtype)[None, None]])
        scores = session.read(session.outputs[0])
        return [scores[row, 0, 0] for row in range(len(texts))]

    def _spare_session(self) -> LiteRtSession:
        if len(self._sessions) < self._most_sessions:
            return LiteRtSession(self._graph, self._kernels)
        return self._sessions.pop(next(iter(self._sessions)))
