"""The tuned path: shorter versions of a fixed-length graph, so that padding is not computed."""

import json
from dataclasses import asdict, dataclass, replace
from pathlib import Path

from targets.bert.scorer import Scorer
from targets.bert.tokenizer import BertTokenizer
from targets.prepared import prepare_once
from targets.tflite.model_file import ModelFile
from targets.tflite.runtime import RUNTIME_VERSION, Kernels

# Below 8, XNNPACK is hardly quicker and sums in another order, which int8 layers magnify.
_LENGTHS_BY_WORTH = (32, 16, 64, 8, 128, 256, 12, 24)
# Every graph has its own copy of the weights, on disk and in memory.
_BUDGET_BYTES = 96 << 20
_PLAN_FILE = "plan.json"


@dataclass(frozen=True)
class Plan:
    """The outcome of tuning. Finding that nothing can be shortened is worth caching too."""

    capacities: dict[int, int]
    """For each graph's length, the most tokens that it may be given."""
    notes: list[str]

    def save(self, folder: Path) -> None:
        (folder / _PLAN_FILE).write_text(json.dumps([list(self.capacities.items()), self.notes]))

    @classmethod
    def load(cls, folder: Path) -> "Plan":
        capacities, notes = json.loads((folder / _PLAN_FILE).read_bytes())
        return cls(dict(capacities), notes)


def graph_path(folder: Path, length: int) -> Path:
    return folder / f"{length}.tflite"


def affordable_graphs(model_bytes: int) -> int:
    return max(1, _BUDGET_BYTES // model_bytes)


def choose_lengths(delivered_length: int, model_bytes: int) -> list[int]:
    useful = [length for length in _LENGTHS_BY_WORTH if 4 * length <= 3 * delivered_length]
    return sorted(useful[: affordable_graphs(model_bytes)])


def load_short_graphs(
    root: Path, model: ModelFile, delivered: Scorer, tokenizer: BertTokenizer, kernels: Kernels
) -> tuple[dict[int, Scorer], list[str]]:
    """Scorers by the most tokens that each takes, and notes for status. Tunes on first use."""
    lengths = choose_lengths(delivered.length or 0, model.size)
    if not lengths:
        return {}, []
    kernels = replace(kernels, weight_cache=None)  # Only the delivered graph's has been checked.

    def build(folder: Path) -> None:
        from targets.bert.tuning import tune  # Slow to import, and seldom needed.

        tune(folder, lengths, model, delivered, tokenizer, kernels).save(folder)

    settings = {"litert": RUNTIME_VERSION, **asdict(kernels)}
    folder = prepare_once(root, "short-graphs", settings, build)
    plan = Plan.load(folder)
    scorers = {}
    for length, capacity in plan.capacities.items():
        scorer = scorers[capacity] = Scorer(graph_path(folder, length), model.metadata, kernels)
        scorer.score(tokenizer.wrap([]))  # The first run packs the weights. Spare callers that.
    if not scorers:
        return {}, plan.notes
    served = f"Tuned graphs serve texts of up to {', '.join(map(str, scorers))} tokens."
    return scorers, [served, *plan.notes]
