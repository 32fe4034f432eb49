"""Writes a run into the performance page, between its markers."""

import json
import platform
import re
import tempfile
from collections.abc import Mapping, Sequence
from dataclasses import asdict
from datetime import date
from pathlib import Path

from tools.bars import Bars
from tools.bench.environments import PEERS
from tools.bench.errors import CannotMeasure
from tools.bench.processes import core_count
from tools.bench.report import Comparison, Row, table
from tools.releases import CHECKOUT

PAGE = CHECKOUT / "docs" / "performance.md"
PLOT_NAME = "performance.png"
NOT_MEASURED = "Not measured in this run."

_PACKAGES = (
    *("ai-edge-litert", "mediapipe", "transformers", "torch", "onnxruntime", "openvino"),
    *("cld3-py", "mosec"),
)


def filled(page: str, blocks: Mapping[str, str], tool: str = "bench") -> str:
    """Every block of the tool's is replaced, so that nothing of an earlier run is left."""
    block = re.compile(rf"(<!-- {tool}: (\w+) -->\n).*?(<!-- end -->)", re.DOTALL)
    if homeless := blocks.keys() - {name for _, name, _ in block.findall(page)}:
        raise CannotMeasure(
            f"{PAGE.name} has lost its markers for {', '.join(sorted(homeless))}. "
            f"Each needs a line `<!-- {tool}: NAME -->`, and then `<!-- end -->`."
        )
    return block.sub(lambda m: f"{m[1]}\n{blocks.get(m[2], NOT_MEASURED)}\n\n{m[3]}", page)


def goals(bars: Bars) -> str:
    rows: list[Row] = [
        [each.name, each.value, each.bar, "met" if each.is_met else "**missed**"]
        for each in bars.verdicts
    ]
    return table(["Measure", "Result", "Goal", ""], rows)


def processor() -> str:
    named = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    return named[1] if named else platform.machine()


def provenance(command: str, seconds: float) -> str:
    installed = PEERS.installed()
    versions = [f"{name} {installed[name].version}" for name in _PACKAGES if name in installed]
    return (
        f"The figures down to Endurance are from one run of `{command}` on {date.today()}, which "
        f"took {seconds / 60:.1f} minutes on {core_count()} cores of "
        f"{processor()}, under Python {platform.python_version()}. "
        f"The peers were {', '.join(versions) or 'not installed'}."
    )


def write(folder: Path, blocks: Mapping[str, str], comparisons: Sequence[Comparison]) -> Path:
    """The page and its plot. If either cannot be made, neither is written."""
    text = filled(PAGE.read_text(), blocks)
    folder.mkdir(parents=True, exist_ok=True)
    if comparisons:
        (folder / PLOT_NAME).write_bytes(_plot(comparisons))
    else:
        (folder / PLOT_NAME).unlink(missing_ok=True)
    (folder / PAGE.name).write_text(text)
    return folder / PAGE.name


def _plot(comparisons: Sequence[Comparison]) -> bytes:
    groups = [each.group for each in comparisons]
    grouped = sorted(comparisons, key=lambda each: groups.index(each.group))
    with tempfile.TemporaryDirectory() as scratch:
        data, image = Path(scratch, "comparisons.json"), Path(scratch, PLOT_NAME)
        data.write_text(json.dumps(list(map(asdict, grouped))))
        PEERS.run("tools.bench.peers.plot", data, image)
        return image.read_bytes()
