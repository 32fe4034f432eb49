"""A classifier's labels: exactly one for each score."""

from collections.abc import Sequence
from functools import lru_cache

from targets.errors import InvalidModel


def counted(labels: Sequence[str], classes: int, source: str) -> tuple[str, ...]:
    if len(labels) != classes:
        raise InvalidModel(
            f"wrong label count: {source} has {len(labels)} labels, but the model gives {classes} "
            "scores. Give it exactly one label per score."
        )
    return tuple(labels)


@lru_cache(maxsize=1)
def numbered_labels(classes: int) -> tuple[str, ...]:
    return tuple(map(str, range(classes)))
