"""ELECTRA (Clark et al., 2020): BERT, with embeddings that may be narrower than its layers."""

from targets.checkpoint.architectures.base import ANY, Layers, Value
from targets.checkpoint.architectures.bert import Bert
from targets.checkpoint.files import Settings


class Electra(Bert):
    prefixes = ("electra.",)
    classifier_name = "classifier.out_proj"

    def __init__(self, config: Settings) -> None:
        super().__init__(config)
        self.embedding_width = config.size("embedding_size", 128)

    def embeddings(self, net: Layers) -> Value:
        width = self.embedding_width
        x = net.norm(net.input("embedded", ANY, width), "embeddings.LayerNorm", width=width)
        if width == self.width:
            return x
        return net.dense(x, "embeddings_project", inputs=width, exact=True)

    def pooler(self, net: Layers, first: Value) -> Value:
        return net.build.activate(net.dense(first, "classifier.dense", exact=True), "gelu")
