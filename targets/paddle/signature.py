"""What a lowered program takes and gives. It is cached beside the graph."""

import json
from dataclasses import asdict, dataclass

import numpy as np

from targets.tensors import InputSpec


@dataclass(frozen=True, slots=True)
class Feed:
    name: str
    dtype: str
    shape: list[int]
    """With -1 wherever the network itself decides which sizes will do."""
    declared_shape: list[int] | None
    """The file's own, which is only a hint."""
    needs_lod: bool = False

    @property
    def spec(self) -> InputSpec:
        return InputSpec(self.name, np.dtype(self.dtype), tuple(self.shape))


@dataclass(frozen=True, slots=True)
class Fetch:
    name: str
    lod_source: int | None
    """The offset of the input whose sequences its rows follow."""


@dataclass(frozen=True, slots=True)
class Signature:
    feeds: list[Feed]
    fetches: list[Fetch]

    def to_json(self) -> str:
        return json.dumps(asdict(self))

    @classmethod
    def from_json(cls, text: str) -> "Signature":
        saved = json.loads(text)
        return cls([Feed(**f) for f in saved["feeds"]], [Fetch(**f) for f in saved["fetches"]])


def feed_name(offset: int) -> str:
    """The graph's name for an input."""
    return f"feed_{offset}"


def lengths_name(offset: int) -> str:
    """The graph's name for the lengths of an input's sequences."""
    return f"lengths_{offset}"
