"""Makes shorter graphs from the delivered one, and keeps those that agree with it."""

import random
from collections.abc import Sequence
from pathlib import Path

from targets import agreement
from targets.bert.scorer import Scorer
from targets.bert.short_graphs import Plan, affordable_graphs, graph_path
from targets.bert.shortening.first_token import narrow_to_first_token
from targets.bert.shortening.rewrite import Shortener
from targets.bert.tokenizer import BertTokenizer
from targets.tflite.graph import Graph, UnsupportedGraph
from targets.tflite.model_file import ModelFile
from targets.tflite.packs import concatenate_packs
from targets.tflite.runtime import RUNTIME_ERRORS, Kernels, reason

# MobileBERT mixes each token with the next, so it needs one padding slot after the last.
_MOST_SPARE_SLOTS = 2
_PROBES_PER_GROUP = 7

# LookupError and ArithmeticError: an operator was written in a form that its rule does not expect.
_FAILURES = (UnsupportedGraph, LookupError, ArithmeticError, *RUNTIME_ERRORS)


class Disagreement(Exception):
    """A shorter graph does not give the delivered one's answers."""


def tune(
    folder: Path,
    lengths: Sequence[int],
    model: ModelFile,
    delivered: Scorer,
    tokenizer: BertTokenizer,
    kernels: Kernels,
) -> Plan:
    """Write the graphs that pass into the folder."""
    try:
        graph = Graph.parse(model.path.read_bytes())
        shortener = Shortener(graph, delivered.feed(tokenizer.wrap([])))
    except _FAILURES as error:
        return Plan({}, [f"The delivered graph cannot be shortened: {reason(error)}."])

    if delivered.length and len(lengths) < affordable_graphs(model.size):
        lengths = [*lengths, delivered.length]
    tolerance = agreement.QUANTISED if graph.has_quantised_layers() else agreement.FLOAT
    guard = Guard(delivered, tokenizer, tolerance)
    capacities: dict[int, int] = {}
    failures: dict[str, list[int]] = {}
    for length in lengths:
        try:
            candidate = shortener.shorten(length)
            if not narrow_to_first_token(candidate) and length == delivered.length:
                continue  # It would be no quicker than the delivered graph.
            concatenate_packs(candidate)
            data = candidate.serialise()
            capacities[length] = guard.capacity(Scorer(data, model.metadata, kernels), length)
        except (Disagreement, *_FAILURES) as error:
            failures.setdefault(reason(error), []).append(length)
        else:
            graph_path(folder, length).write_bytes(data)
    notes = [
        f"No shorter graph of {', '.join(map(str, failed))} tokens: {why}."
        for why, failed in failures.items()
    ]
    return Plan(capacities, notes)


class Guard:
    """Compares candidates with the delivered graph, on random pieces of its own vocabulary."""

    def __init__(
        self, delivered: Scorer, tokenizer: BertTokenizer, tolerance: agreement.Tolerance
    ) -> None:
        self._delivered = delivered
        self._tokenizer = tokenizer
        self._tolerance = tolerance
        self._random = random.Random(0)

    def capacity(self, candidate: Scorer, length: int) -> int:
        """The most tokens for which the candidate may serve. Raises Disagreement."""
        for capacity in range(length, length - _MOST_SPARE_SLOTS - 1, -1):
            # Exact fills are judged apart, or the median of the rest could hide them.
            if not (violation := self._compare(candidate, [capacity] * _PROBES_PER_GROUP)):
                between = self._random.choices(range(2, capacity), k=_PROBES_PER_GROUP - 2)
                if not (violation := self._compare(candidate, [2, *between, capacity - 1])):
                    return capacity
        raise Disagreement(f"it disagrees with the delivered graph ({violation})")

    def _compare(self, candidate: Scorer, token_counts: Sequence[int]) -> str | None:
        pieces = range(self._tokenizer.size)
        probes = [self._tokenizer.wrap(self._random.choices(pieces, k=n - 2)) for n in token_counts]
        return self._tolerance.violation(
            [self._delivered.score(ids) for ids in probes], [candidate.score(ids) for ids in probes]
        )
