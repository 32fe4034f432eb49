"""The tuned path: graphs made from a fixed-length one, so that padding is not computed."""

import json
import os
import weakref
from dataclasses import dataclass, field
from pathlib import Path

COMPACT_FILE = "compact.tflite"
PLAN_FILE = "plan.json"
# Every open graph has its own copy of the weights.
_BUDGET_BYTES = 96 << 20


@dataclass(frozen=True)
class TuningPlan:
    """The outcome of tuning. Finding that nothing can be gained is worth caching too."""

    compact_capacity: int = 0
    """The most tokens that the compact graph may be given, if there is one."""
    padded: list[tuple[int, int]] = field(default_factory=list)
    """The other graphs, shortest first: each one's length, and the most tokens that it takes."""
    failures: list[str] = field(default_factory=list)

    @property
    def capacities(self) -> list[int]:
        """Of every graph."""
        return list(filter(None, [self.compact_capacity, *(most for _, most in self.padded)]))

    @property
    def notes(self) -> list[str]:
        notes = []
        if self.compact_capacity:
            notes.append(f"A compact graph serves texts of up to {self.compact_capacity} tokens.")
        if self.padded:
            capacities = ", ".join(str(capacity) for _, capacity in self.padded)
            notes.append(f"Tuned graphs serve texts of up to {capacities} tokens.")
        return notes + self.failures


class GraphFiles:
    """A model's graphs. They are held open, to stay readable if the cache is cleared."""

    def __init__(self, delivered: Path, tuned: Path | None) -> None:
        """`tuned` is the folder that a tuner filled."""
        self.delivered = self._held(delivered)
        self.plan = TuningPlan()
        self.compact: Path | None = None
        self._padded: list[tuple[int, Path]] = []
        if tuned:
            self.plan = plan = TuningPlan(**json.loads((tuned / PLAN_FILE).read_bytes()))
            self.compact = self._held(tuned / COMPACT_FILE) if plan.compact_capacity else None
            self._padded = [
                (most, self._held(tuned / padded_file(length))) for length, most in plan.padded
            ]

    def shortest_padded(self, tokens: int) -> Path:
        return next((path for most, path in self._padded if tokens <= most), self.delivered)

    def _held(self, path: Path) -> Path:
        descriptor = os.open(path, os.O_RDONLY)
        weakref.finalize(self, os.close, descriptor)
        return Path(f"/dev/fd/{descriptor}")


def padded_file(length: int) -> str:
    return f"{length}.tflite"


def affordable_graphs(model_bytes: int) -> int:
    return max(1, _BUDGET_BYTES // model_bytes)
