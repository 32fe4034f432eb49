"""Prints measurements beside the bars that they must clear."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Verdict:
    name: str
    value: float
    bar: str
    is_met: bool


class Bars:
    def __init__(self) -> None:
        self.verdicts: list[Verdict] = []

    @property
    def exit_status(self) -> int:
        return int(not all(verdict.is_met for verdict in self.verdicts))

    def at_least(self, name: str, value: float, bar: float) -> None:
        self._report(name, value, f"at least {bar:g}", is_met=value >= bar)

    def at_most(self, name: str, value: float, bar: float) -> None:
        self._report(name, value, f"at most {bar:g}", is_met=value <= bar)

    def _report(self, name: str, value: float, bar: str, *, is_met: bool) -> None:
        print(f"{name:<76}{value:9.3f}   {bar}{'' if is_met else '   MISSED'}", flush=True)
        self.verdicts.append(Verdict(name, value, bar, is_met))
