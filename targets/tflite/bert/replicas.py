"""Sends each text to the quickest graph that takes it, and shares long batches between cores."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path

from targets.agreement import Scores
from targets.cores import share_out
from targets.runtimes.litert import Kernels
from targets.tflite.bert.compact_scorer import CompactScorer
from targets.tflite.bert.scorer import Scorer
from targets.tflite.bert.tuned_graphs import Graphs, affordable_graphs
from targets.tflite.format.model_file import ModelFile

Ids = Sequence[int]

# Enough for the usual lengths of a host name.
_MOST_COMPACT_SESSIONS = 7
# More would gain little, take memory, and leave one core working when the others have finished.
_TOKENS_PER_RUN = 256
# Less than this is done before another thread is under way.
_TOKENS_PER_LANE = 96


class Lanes:
    """The first lane takes lone texts, and so keeps every graph open. Others keep one of a kind."""

    def __init__(self, model: ModelFile, graphs: Graphs, kernels: Kernels, count: int) -> None:
        spare = affordable_graphs(model.size) - len(graphs.plan.padded)
        sessions = max(1, min(_MOST_COMPACT_SESSIONS, spare))
        # Each session would map the file anew, and memory budgets would count every map.
        compact = graphs.compact.read_bytes() if graphs.compact and sessions > 1 else graphs.compact

        def lane(sessions: int, *, keeps_all: bool) -> _Lane:
            scorer = CompactScorer(compact, kernels, sessions) if compact else None
            return _Lane(model, graphs, kernels, scorer, keeps_all=keeps_all)

        self._lanes = [lane(sessions, keeps_all=True)]
        self._lanes += [lane(1, keeps_all=False) for _ in range(count - 1)]
        self._graphs = graphs

    def adopt(self, delivered: Scorer) -> None:
        """Keep the delivered graph, which is open already, if any text can need it."""
        most_tuned = max(self._graphs.plan.capacities, default=0)
        if delivered.length is None or delivered.length > most_tuned:
            self._lanes[0].padded[self._graphs.delivered] = delivered

    def warm_up(self) -> None:
        """A graph's first run packs its weights. Spare callers that."""
        for capacity in self._graphs.plan.capacities:
            self.score([[0] * capacity])

    def score(self, texts: Sequence[Ids]) -> list[Scores]:
        if len(texts) == 1:
            return self._lanes[0].score(texts)
        scores: dict[int, Scores] = {}

        def run(lane: _Lane, places: list[int]) -> None:
            scores.update(zip(places, lane.score([texts[each] for each in places]), strict=True))

        tokens = sum(map(len, texts))
        lanes = self._lanes[: max(1, tokens // _TOKENS_PER_LANE)]
        runs = _runs(texts, min(_TOKENS_PER_RUN, tokens // len(lanes)))
        share_out(runs, lanes, run)
        return [scores[place] for place in range(len(texts))]


def _runs(texts: Sequence[Ids], most_tokens: int) -> Iterator[list[int]]:
    """The places of texts that can run together. The longest come first, for the first lane."""
    by_length = defaultdict(list)
    for place, ids in enumerate(texts):
        by_length[len(ids)].append(place)
    for length, places in sorted(by_length.items(), reverse=True):
        step = max(1, most_tokens // length)
        for start in range(0, len(places), step):
            yield places[start : start + step]


class _Lane:
    """One thread's own graphs. Each is opened when it is needed."""

    def __init__(
        self,
        model: ModelFile,
        graphs: Graphs,
        kernels: Kernels,
        compact: CompactScorer | None,
        *,
        keeps_all: bool,
    ) -> None:
        self.padded: dict[Path, Scorer] = {}
        self._metadata = model.metadata
        self._graphs = graphs
        self._kernels = kernels
        self._compact = compact
        self._keeps_all = keeps_all

    def score(self, texts: Sequence[Ids]) -> list[Scores]:
        """The texts have one length."""
        length = len(texts[0])
        if self._compact and length <= self._graphs.plan.compact_capacity:
            return self._compact.score_all(texts)
        path = self._graphs.shortest_padded(length)
        if path not in self.padded:
            if not self._keeps_all:
                self.padded.clear()
            self.padded[path] = Scorer(path, self._metadata, self._kernels)
        return list(map(self.padded[path].score, texts))
