"""MPNet (Song et al., 2020): RoBERTa, with a learned bias on attention for each distance."""

import numpy as np
from numpy.typing import NDArray

from targets.checkpoint.architectures import base
from targets.checkpoint.architectures.base import ANY, Inputs, Layers, Texts, Value
from targets.checkpoint.architectures.roberta import Roberta
from targets.checkpoint.files import Settings
from targets.checkpoint.weights import Weights

_ATTENTION = tuple(f"attention.attn.{name}" for name in "qkvo")
_BUCKETS = 32
"""transformers uses this many, however many rows their table has."""


class MpNet(Roberta):
    prefixes = ("mpnet.",)

    def __init__(self, config: Settings) -> None:
        super().__init__(Settings(config | {"pad_token_id": 1}))  # It heeds no other.
        self.segments = 0
        self.bias_rows = config.size("relative_attention_num_buckets", _BUCKETS)
        if self.bias_rows < _BUCKETS:
            raise config.unsupported("relative_attention_num_buckets")

    def inputs(self, weights: Weights, texts: Texts) -> Inputs:
        inputs = super().inputs(weights, texts)
        table = "encoder.relative_attention_bias.weight"
        by_bucket = weights.look_up(table, self.bias_rows, self.heads, np.arange(_BUCKETS))
        bias = by_bucket.T.take(base.by_distance(texts, _buckets), axis=1)
        return inputs | {"mask": bias + inputs["mask"]}

    def mask(self, net: Layers) -> Value:
        return net.input("mask", self.heads, ANY, ANY)

    def layer(self, net: Layers, queries: Value, x: Value, mask: Value) -> Value:
        attended = net.attention(queries, x, mask, _ATTENTION)
        return self.output(net, net.norm(net.build.add(attended, queries), "attention.LayerNorm"))


def _buckets(distances: NDArray[np.intp]) -> NDArray[np.intp]:
    """Each way, one for each distance below 8, and then two for each doubling."""
    size = np.abs(distances)
    doublings = np.log2(np.maximum(size, 8) / 8)
    far = np.minimum(8 + (2 * doublings).astype(np.intp), 15)
    return np.where(size < 8, size, far) + np.where(distances < 0, 16, 0)
