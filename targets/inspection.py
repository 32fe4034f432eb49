"""What a model's files say of it, read without running it.

Importing this loads neither numpy nor a family, so the daemon may name these functions to a
subprocess. All of them raise InvalidModel.
"""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from targets.tensors import InputSpec


def describe(folder: Path, labels: Sequence[str] | None = None) -> dict[str, Any]:
    """The one model in a folder, as plain JSON values. `labels` replace its own."""
    from targets.families import identify

    file, family = identify(folder)
    size = sum(each.stat().st_size for each in folder.rglob("*") if each.is_file())
    found = {"format": family.name, "file": str(file.relative_to(folder)), "size": size}
    return found | family.describe(file) | ({} if labels is None else {"labels": list(labels)})


def describe_graph(file: Path) -> dict[str, object]:
    """A TFLite file, whatever lies beside it."""
    from targets import tflite

    return tflite.describe(file)


def inputs_of(
    described: dict[str, Any], signature: str | None = None, aliases: bool = False
) -> "list[InputSpec]":
    """As `describe` stated them, in Run's order. Empty if it did not, or not in numpy's types.

    With `aliases`, the main graph's follow once more, under their names in its signature.
    """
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
