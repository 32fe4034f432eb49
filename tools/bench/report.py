"""What a run has found: tables for the page, bars, and comparisons for the plot."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field

from tools.bars import Bars
from tools.bench.race import Timings

Row = Sequence[str | float]

OURS = "`guide`"


@dataclass(frozen=True)
class Comparison:
    group: str
    case: str
    peer: str
    ratio: float
    """Over 1 where we are better."""


@dataclass
class Report:
    is_short: bool = False
    bars: Bars = field(default_factory=Bars)
    comparisons: list[Comparison] = field(default_factory=list)

    def rounds(self, full: int) -> int:
        return max(1, full // 6) if self.is_short else full

    def compare(self, group: str, case: str, ratios: Mapping[str, float]) -> str:
        """Records how we did against the best of the peers, and gives it as a cell."""
        peer = min(ratios, key=ratios.__getitem__)
        self.comparisons.append(Comparison(group, case, peer, ratios[peer]))
        return times(ratios[peer])

    def speed_row(self, case: str, timings: Timings, peers: Sequence[str]) -> Row:
        """Under `speed_header`."""
        ratios = {peer: timings.speed(OURS, over=peer) for peer in peers}
        return [case, *map(timings.ms, [*peers, OURS]), self.compare("Speed", case, ratios)]


def speed_header(peers: Sequence[str]) -> list[str]:
    return ["ms a text", *peers, OURS, "Speed over the best peer"]


def table(header: Sequence[str], rows: Iterable[Row]) -> str:
    lines = [header, *([c if isinstance(c, str) else figure(c) for c in row] for row in rows)]
    head, *body = (f"| {' | '.join(cells)} |" for cells in lines)
    return "\n".join([head, "|---" * len(header) + "|", *body])


def figure(value: float) -> str:
    """Three significant digits or a whole number, and never an exponent."""
    if isinstance(value, int) or value == 0:
        return f"{value:,.0f}"
    places = 2 - math.floor(math.log10(abs(float(f"{value:.3g}"))))
    return f"{value:,.{max(0, places)}f}"


def times(ratio: float) -> str:
    return f"{figure(ratio)}×" if ratio >= 1 else f"**{figure(ratio)}×, a loss**"
