"""Makes quicker graphs from the delivered one, and keeps those that agree with it."""

import json
import random
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import asdict
from functools import cached_property
from pathlib import Path

from targets import agreement
from targets.runtimes.litert import RUNTIME_ERRORS, Kernels, reason
from targets.tflite.bert.replicas import COMPACT_FILE, PLAN_FILE, TuningPlan, affordable_graphs
from targets.tflite.bert.scorer import CompactScorer, Scorer
from targets.tflite.bert.shortening.attention import separate_heads
from targets.tflite.bert.shortening.compact import compact
from targets.tflite.bert.shortening.first_token import narrow_to_first_token
from targets.tflite.bert.shortening.padded import Shortener
from targets.tflite.bert.tokenizer import BertTokenizer
from targets.tflite.edit.graph import Graph, UnsupportedGraph
from targets.tflite.format.model_file import ModelFile

# With int8 layers the compact graph must round as the delivered one does, which is slow past this.
_MOST_COMPACT_QUANTISED_TOKENS = 16
# With no padding to skip, only quicker products gain anything. Late layers are magnified least.
_EXACT_SHARE_AT_FULL_LENGTH = 0.5
# At other lengths XNNPACK sums in another order, which int8 layers magnify.
_LENGTHS_BY_WORTH = (32, 16, 64, 8, 128, 256)
# MobileBERT mixes each token with the next, so it needs one padding slot after the last.
_MOST_SPARE_SLOTS = 2
_PROBES_PER_GROUP = 7

# LookupError and ArithmeticError: an operator was written in a form that its rule does not expect.
_FAILURES = (UnsupportedGraph, LookupError, ArithmeticError, AttributeError, *RUNTIME_ERRORS)


def choose_lengths(compact_capacity: int, delivered_length: int, model_bytes: int) -> list[int]:
    """Of the padded graphs. One of the delivered length gains the least."""
    shorter = [length for length in _LENGTHS_BY_WORTH if 4 * length <= 3 * delivered_length]
    useful = [length for length in (*shorter, delivered_length) if length > compact_capacity]
    return sorted(useful[: affordable_graphs(model_bytes) - bool(compact_capacity)])


class Tuner:
    def __init__(
        self, model: ModelFile, delivered: Scorer, tokenizer: BertTokenizer, kernels: Kernels
    ) -> None:
        self._model = model
        self._delivered = delivered
        self._length = delivered.length or 0
        self._tokenizer = tokenizer
        self._kernels = kernels
        self._random = random.Random(0)
        self._plan = TuningPlan()
        self._failures: list[str] = []

    @cached_property
    def _graph(self) -> Graph:
        return Graph.parse(self._model.file.read())

    def tune(self, folder: Path) -> None:
        """Write the graphs that pass into the folder, with the plan that lists them."""
        try:
            self._write_compact(folder)
        except _FAILURES as error:
            self._failures.append(f"No compact graph: {reason(error)}.")
        compact_capacity = self._plan.capacities.get(COMPACT_FILE, 0)
        try:
            if lengths := choose_lengths(compact_capacity, self._length, self._model.size):
                self._write_padded(folder, lengths)
        except _FAILURES as error:
            self._failures.append(f"The delivered graph cannot be shortened: {reason(error)}.")
        self._plan.notes += self._failures
        (folder / PLAN_FILE).write_text(json.dumps(asdict(self._plan)))

    def _write_compact(self, folder: Path) -> None:
        delivered, capacity = self._delivered, self._length
        if self._graph.has_quantised_layers():
            if affordable_graphs(self._model.size) == 1:
                return  # A padded graph takes more of the texts.
            capacity = min(capacity, _MOST_COMPACT_QUANTISED_TOKENS)
        full = delivered.feed([0] * self._length)
        graph = compact(self._graph, full, delivered.ids_position, delivered.output.index)
        data = graph.serialise()
        self._keep(folder / COMPACT_FILE, data, CompactScorer(data, self._kernels), [capacity])
        self._plan.notes.append(f"A compact graph serves texts of up to {capacity} tokens.")

    def _write_padded(self, folder: Path, lengths: Sequence[int]) -> None:
        shortener = Shortener(self._graph, self._delivered.feed(self._tokenizer.wrap([])))
        kept, failures = [], defaultdict(list)
        for length in lengths:
            try:
                graph = shortener.shorten(length)
                share = _EXACT_SHARE_AT_FULL_LENGTH if length == self._length else 1
                savings = separate_heads(graph, exact_share=share), narrow_to_first_token(graph)
                if length == self._length and not any(savings):
                    continue
                data = graph.serialise()
                scorer = Scorer(data, self._model.metadata, self._kernels)
                capacities = range(length, max(2, length - _MOST_SPARE_SLOTS) - 1, -1)
                kept.append(self._keep(folder / f"{length}.tflite", data, scorer, capacities))
            except _FAILURES as error:
                failures[reason(error)].append(length)
        if listed := ", ".join(map(str, kept)):
            self._plan.notes.append(f"Tuned graphs serve texts of up to {listed} tokens.")
        self._failures += [
            f"No shorter graph of {', '.join(map(str, failed))} tokens: {why}."
            for why, failed in failures.items()
        ]

    def _keep(
        self, path: Path, graph: bytes, scorer: Scorer | CompactScorer, capacities: Sequence[int]
    ) -> int:
        """Plan a graph for the first of these capacities at which it agrees, and return that."""
        for capacity in capacities:
            if not (violation := self._violation(scorer, capacity)):
                path.write_bytes(graph)
                self._plan.capacities[path.name] = capacity
                return capacity
        raise UnsupportedGraph(f"it disagrees with the delivered graph ({violation})")

    def _violation(self, candidate: Scorer | CompactScorer, capacity: int) -> str | None:
        """Exact fills are judged apart, or the median of the rest could hide them."""
        judge = agreement.exact(is_quantised=self._graph.has_quantised_layers()).violation
        full = self._probes([capacity] * _PROBES_PER_GROUP)
        if violation := judge(self._delivered.score_all(full), candidate.score_all(full)):
            return violation
        shorter = self._probes(self._shorter_than(capacity))
        return judge(self._delivered.score_all(shorter), list(map(candidate.score, shorter)))

    def _shorter_than(self, capacity: int) -> list[int]:
        longest = max(2, capacity - 1)
        return [2, *self._random.choices(range(2, longest + 1), k=_PROBES_PER_GROUP - 2), longest]

    def _probes(self, token_counts: Sequence[int]) -> list[list[int]]:
        """Random pieces of the model's own vocabulary."""
        pieces = range(self._tokenizer.size)
        return [self._tokenizer.wrap(self._random.choices(pieces, k=n - 2)) for n in token_counts]
