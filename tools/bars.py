"""Prints measurements beside the bars that they must clear."""


class Bars:
    def __init__(self) -> None:
        self.exit_status = 0

    def at_least(self, name: str, value: float, bar: float) -> None:
        self._report(name, value, f"at least {bar:g}", is_met=value >= bar)

    def at_most(self, name: str, value: float, bar: float) -> None:
        self._report(name, value, f"at most {bar:g}", is_met=value <= bar)

    def _report(self, name: str, value: float, bar: str, *, is_met: bool) -> None:
        print(f"{name:<52}{value:9.3f}   {bar}{'' if is_met else '   MISSED'}", flush=True)
        self.exit_status |= not is_met
