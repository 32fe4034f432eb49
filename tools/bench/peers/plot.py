"""Draws every comparison of a run, wins and losses on one scale.

Usage: python -m tools.bench.peers.plot COMPARISONS.json OUTPUT.png
"""

import json
import sys
from itertools import groupby
from pathlib import Path
from typing import Any

from matplotlib.figure import Figure

_WIN, _LOSS = "#2b6cb0", "#dd6b20"
_TICKS = (0.01, 0.02, 0.05, 0.1, 0.2, 0.5, 1, 2, 5, 10, 20, 50, 100)


def draw(comparisons: list[dict[str, Any]], output: Path) -> None:
    rows: list[Any] = []
    for group, members in groupby(comparisons, lambda each: each["group"]):
        rows += [group, *members]
    figure = Figure(figsize=(9, 1.1 + 0.21 * len(rows)), layout="constrained")
    axes = figure.subplots()
    for place, row in enumerate(rows):
        if isinstance(row, dict):
            ratio = row["ratio"]
            axes.barh(place, ratio - 1, left=1, height=0.7, color=_WIN if ratio >= 1 else _LOSS)
            note = f"  {ratio:.3g}× {row['peer']}"
            axes.text(max(ratio, 1), place, note, va="center_baseline", fontsize=8)

    names = [row if isinstance(row, str) else row["case"] for row in rows]
    axes.set_yticks(range(len(rows)), names, fontsize=9)
    for label, row in zip(axes.get_yticklabels(), rows, strict=True):
        label.set_fontweight("bold" if isinstance(row, str) else "normal")
    ratios = [each["ratio"] for each in comparisons]
    axes.set_xscale("log")
    axes.set_xticks(_TICKS, [f"{tick:g}×" for tick in _TICKS])
    axes.minorticks_off()
    axes.set(xlim=(min(0.5, min(ratios) / 1.2), 4 * max(1, *ratios)), ylim=(len(rows), -1))
    axes.axvline(1, color="black", linewidth=0.8)
    axes.grid(axis="x", color="0.9")
    axes.set_axisbelow(True)
    axes.tick_params(length=0)
    axes.spines[:].set_visible(False)
    axes.set_title("guide against the best peer in each case", loc="left", fontweight="bold")
    axes.set_xlabel("Times as good. Left of 1×, in orange, the peer wins.")
    figure.savefig(output, dpi=110)


if __name__ == "__main__":
    draw(json.loads(Path(sys.argv[1]).read_text()), Path(sys.argv[2]))
