"""Characters as the makers of each model knew them, which Python's own Unicode would not give.

An array by code point ends with one entry for all later ones, for `take` to clip to.
"""

import numpy as np
from numpy.typing import NDArray


def lower_cases(table: str) -> dict[int, int]:
    pairs = (item.split(":") for item in table.split())
    return {int(before, 16): int(after, 16) for before, after in pairs}


def by_code_point(table: str, otherwise: int = 0) -> NDArray[np.uint8]:
    """The value of each range in a table. Where it lists only ranges, that is 1."""
    runs = [[int(n, 16) for n in item.replace(":", "-").split("-")] for item in table.split()]
    values = np.full(runs[-1][1] + 2, otherwise, np.uint8)
    for first, last, *value in runs:
        values[first : last + 1] = value[0] if value else 1
    return values


def code_points(text: str) -> NDArray[np.uint32]:
    return np.frombuffer(text.encode("utf-32-le"), "<u4")


def as_text(points: NDArray[np.uint32]) -> str:
    return points.tobytes().decode("utf-32-le")
