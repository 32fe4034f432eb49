"""DistilBERT (Sanh et al., 2019): BERT under other names, without token types."""

from targets.checkpoint.architectures.base import Layers, Value, read_activation, read_heads
from targets.checkpoint.architectures.bert import Bert, refuse_variants
from targets.checkpoint.files import Settings

_ATTENTION = ("attention.q_lin", "attention.k_lin", "attention.v_lin", "attention.out_lin")


class DistilBert(Bert):
    layer_name = "transformer.layer.{}"
    epsilon = 1e-12
    segments = 0

    def __init__(self, config: Settings) -> None:
        refuse_variants(config)

        def key(bert_name: str, own_name: str) -> str:  # transformers takes both, and BERT's wins.
            return bert_name if config.get(bert_name) else own_name

        self.layers = config.size(key("num_hidden_layers", "n_layers"))
        self.width = self.embedding_width = config.size(key("hidden_size", "dim"))
        self.heads = read_heads(config, key("num_attention_heads", "n_heads"), self.width)
        self.inner_width = config.size("hidden_dim")
        self.activation = read_activation(config, "activation")
        self.words = config.size("vocab_size")
        self.positions = self.most_tokens = config.size("max_position_embeddings", 512)

    def layer(self, net: Layers, queries: Value, x: Value, mask: Value) -> Value:
        attended = net.attention(queries, x, mask, _ATTENTION)
        x = net.norm(net.build.add(attended, queries), "sa_layer_norm")
        change = net.feed_forward(x, "ffn.lin1", self.activation, "ffn.lin2", self.inner_width)
        return net.norm(net.build.add(change, x), "output_layer_norm")

    def pooler(self, net: Layers, first: Value) -> Value:
        return net.build.activate(net.dense(first, "pre_classifier", exact=True), "relu")
