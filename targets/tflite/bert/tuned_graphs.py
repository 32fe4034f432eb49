"""The tuned path: graphs made from a fixed-length one, so that padding is not computed."""

import json
import os
import weakref
from collections.abc import Callable
from dataclasses import asdict, dataclass, field
from pathlib import Path

from targets.prepared import prepare_once
from targets.runtimes.litert import RUNTIME_VERSION, Kernels

COMPACT_FILE = "compact.tflite"
_PLAN_FILE = "plan.json"
# Every open graph has its own copy of the weights.
_BUDGET_BYTES = 96 << 20


@dataclass(frozen=True)
class Plan:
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


class Graphs:
    """A model's graph files. They are held open, to stay readable if the cache is cleared."""

    def __init__(self, delivered: Path, plan: Plan, folder: Path) -> None:
        self.plan = plan
        self.delivered = self._held(delivered)
        self.compact = self._held(folder / COMPACT_FILE) if plan.compact_capacity else None
        self._padded = [
            (capacity, self._held(folder / padded_file(length))) for length, capacity in plan.padded
        ]

    @classmethod
    def untuned(cls, delivered: Path) -> "Graphs":
        return cls(delivered, Plan(), delivered.parent)

    @classmethod
    def tuned(
        cls, delivered: Path, root: Path, kernels: Kernels, tune: Callable[[Path], Plan]
    ) -> "Graphs":
        """`tune` fills a folder, and is called only if no earlier load has left one."""

        def build(folder: Path) -> None:
            (folder / _PLAN_FILE).write_text(json.dumps(asdict(tune(folder))))

        settings = {"litert": RUNTIME_VERSION, **asdict(kernels)}
        folder = prepare_once(root, "short-graphs", settings, build)
        return cls(delivered, Plan(**json.loads((folder / _PLAN_FILE).read_bytes())), folder)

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
