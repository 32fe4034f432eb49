"""Sends each text to the quickest graph that takes it, and shares long batches between cores."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from targets.bert.compact_scorer import CompactScorer
from targets.bert.scorer import Scorer
from targets.bert.tuned_graphs import Graphs, affordable_graphs
from targets.cores import share_out
from targets.tflite.kernels import Kernels
from targets.tflite.model_file import ModelFile

Ids = Sequence[int]
Scores = NDArray[np.float32]

# Enough for the usual lengths of a host name.
_MOST_COMPACT_SESSIONS = 9
# More would gain nothing, and leave one core working when the others have finished.
_TOKENS_PER_RUN = 512
# Less than this is done before another thread is under way.
_TOKENS_PER_LANE = 96


class Lanes:
    def __init__(
        self, model: ModelFile, delivered: Scorer, graphs: Graphs, kernels: Kernels, count: int
    ) -> None:
        # Only the first lane takes lone texts, for which resizing is too slow.
        sessions = min(_MOST_COMPACT_SESSIONS, affordable_graphs(model.size))
        self._lanes = [_Lane(model, graphs, kernels, sessions, delivered)]
        self._lanes += [_Lane(model, graphs, kernels, 1) for _ in range(count - 1)]

    def score(self, texts: Sequence[Ids]) -> list[Scores]:
        if len(texts) == 1:
            return self._lanes[0].score(texts)
        scores: dict[int, Scores] = {}

        def run(lane: _Lane, places: list[int]) -> None:
            scores.update(zip(places, lane.score([texts[each] for each in places]), strict=True))

        tokens = sum(map(len, texts))
        lanes = self._lanes[: max(1, tokens // _TOKENS_PER_LANE)]
        runs = _runs(texts, min(_TOKENS_PER_RUN, tokens // len(lanes)))
        # The longest go first, so that the lanes finish together.
        share_out(sorted(runs, key=lambda each: -len(each) * len(texts[each[0]])), lanes, run)
        return [scores[place] for place in range(len(texts))]


def _runs(texts: Sequence[Ids], most_tokens: int) -> Iterator[list[int]]:
    """The places of texts that can run together."""
    by_length = defaultdict(list)
    for place, ids in enumerate(texts):
        by_length[len(ids)].append(place)
    for length, places in by_length.items():
        step = max(1, most_tokens // length)
        for start in range(0, len(places), step):
            yield places[start : start + step]


class _Lane:
    """One thread's own graphs. Each is opened when it is first needed."""

    def __init__(
        self,
        model: ModelFile,
        graphs: Graphs,
        kernels: Kernels,
        compact_sessions: int,
        delivered: Scorer | None = None,
    ) -> None:
        self._model = model
        self._graphs = graphs
        self._kernels = kernels
        self._compact = graphs.compact and CompactScorer(graphs.compact, kernels, compact_sessions)
        self._padded: dict[Path, Scorer] = {graphs.delivered: delivered} if delivered else {}

    def score(self, texts: Sequence[Ids]) -> list[Scores]:
        """The texts have one length."""
        length = len(texts[0])
        if self._compact and length <= self._graphs.plan.compact_capacity:
            return self._compact.score_all(texts)
        path = self._graphs.shortest_padded(length)
        if path not in self._padded:
            self._padded[path] = Scorer(path, self._model.metadata, self._kernels)
        return list(map(self._padded[path].score, texts))
