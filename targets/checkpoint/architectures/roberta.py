"""RoBERTa (Liu et al., 2019), XLM-RoBERTa and CamemBERT: BERT, with positions that skip padding."""

import numpy as np
from numpy.typing import NDArray

from targets.checkpoint.architectures.base import Layers, Value
from targets.checkpoint.architectures.bert import Bert
from targets.checkpoint.files import Settings


class Roberta(Bert):
    classifier_name = "classifier.out_proj"

    def __init__(self, config: Settings) -> None:
        super().__init__(config)
        self.padding_id = config.token("pad_token_id", 1)
        self.most_tokens = self.positions - self.padding_id - 1

    def position_ids(self, ids: NDArray[np.intp]) -> NDArray[np.intp]:
        is_word: NDArray[np.bool_] = ids != self.padding_id
        return np.cumsum(is_word, dtype=np.intp) * is_word + self.padding_id

    def pooler(self, net: Layers, first: Value) -> Value:
        return net.build.activate(net.dense(first, "classifier.dense", exact=True), "tanh")
