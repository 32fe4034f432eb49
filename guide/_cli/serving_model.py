"""The model that a target serves, for commands that read its files directly."""

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from guide._paths import Paths
from targets.names import canonical_name

if TYPE_CHECKING:
    from targets.tensors import InputSpec


@dataclass(frozen=True)
class ServingModel:
    target: str
    folder: Path
    """The daemon's snapshot, which is only to be read."""

    @classmethod
    def find(cls, spelling: str) -> "ServingModel":
        from guide._evaluation.sources import serving_snapshot

        folder, _ = serving_snapshot(spelling, Paths.find())
        return cls(canonical_name(spelling), folder)

    def inputs(self, signature: str | None = None, *, aliases: bool = False) -> "list[InputSpec]":
        """As the file states them, in Run's order. Empty if it does not, or not in numpy's types.

        With `aliases`, the main graph's follow once more, under their names in its signature.
        """
        from targets import families

        path, family = families.identify(self.folder)
        described: Any = family.describe(path)
        signatures = described.get("signatures", {})
        if signature in signatures:
            entry = signatures[signature]
            is_alphabetical = "subgraph" in entry  # As LiteRT has a TFLite signature's.
            stated = entry.get("inputs", [])
            return _specs(sorted(stated, key=lambda t: t["name"]) if is_alphabetical else stated)
        mains = [each for each in signatures.values() if aliases and each.get("subgraph") == 0]
        return _specs([each for entry in (described, *mains) for each in entry.get("inputs", ())])


def _specs(stated: list[dict[str, Any]]) -> "list[InputSpec]":
    import numpy as np

    from targets.tensors import InputSpec

    try:
        dtypes = [np.dtype("S" if each["dtype"] == "string" else each["dtype"]) for each in stated]
    except TypeError:
        return []
    return [
        InputSpec(each["name"], dtype, _shape(each["shape"]))
        for each, dtype in zip(stated, dtypes, strict=True)
    ]


def _shape(stated: list[object] | None) -> tuple[int, ...] | None:
    """Some formats give a free axis a name."""
    return None if stated is None else tuple(n if isinstance(n, int) else -1 for n in stated)
