"""ModernBERT (Warner et al., 2024): pre-norm, rotary positions, GeGLU, mostly local attention."""

import numpy as np

from targets.checkpoint.architectures import base, long_attention
from targets.checkpoint.architectures.base import ANY, Inputs, Layers, Pick, Texts, Value
from targets.checkpoint.files import Settings
from targets.checkpoint.weights import Weights

_GLOBAL, _LOCAL = "full_attention", "sliding_attention"


class ModernBert(base.Architecture):
    prefixes = ("model.",)
    layer_name = "layers.{}"

    def __init__(self, config: Settings) -> None:
        config.refuse("is_causal", "is_decoder")
        self.layers = config.size("num_hidden_layers")
        self.width = config.size("hidden_size")
        self.heads = base.read_heads(config, "num_attention_heads", self.width)
        self.inner_width = config.size("intermediate_size")
        self.activation = base.read_activation(config, "hidden_activation")
        self.epsilon = float(config.number("norm_eps", 1e-5, most=1))
        self.words = config.size("vocab_size")
        self.most_tokens = config.size("max_position_embeddings", 8192)
        self.norm_bias = config.flag("norm_bias", False)
        self.attention_bias = config.flag("attention_bias", False)
        self.mlp_bias = config.flag("mlp_bias", False)
        self.head_bias = config.flag("classifier_bias", False)
        self.head_activation = base.read_activation(config, "classifier_activation")
        self.pools_mean = config.choice("classifier_pooling", "cls", "mean") == "mean"

        self.period = config.size("global_attn_every_n_layers", 3)
        self.layer_types = config.texts("layer_types")
        if set(self.layer_types) - {_GLOBAL, _LOCAL} or 0 < len(self.layer_types) < self.layers:
            raise config.unsupported("layer_types")
        window = config.size("local_attention", 128)
        self.reach = config.optional_size("sliding_window") or window // 2
        self.thetas = _read_thetas(config)
        long_attention.check_rotary_heads(config, self.width // self.heads)

    def inputs(self, weights: Weights, texts: Texts) -> Inputs:
        ids = np.concatenate([text.ids for text in texts]).astype(np.intp)
        table = "embeddings.tok_embeddings.weight"
        inputs = {"embedded": weights.look_up(table, self.words, self.width, ids)}
        for kind, theta in self.thetas.items():
            inputs |= long_attention.rotation_inputs(kind, texts, theta, self.width // self.heads)
        is_own = np.arange(len(texts))[:, None] == base.owners(texts)
        inputs["shares"] = (is_own / is_own.sum(axis=1, keepdims=True)).astype(np.float32)
        inputs |= long_attention.local_inputs(texts, self.reach)
        return inputs | long_attention.global_inputs(texts)

    def states(self, net: Layers, pick: Pick) -> Value:
        x = self.norm(net, net.input("embedded", ANY, self.width), "embeddings.norm")
        for index in range(self.layers):
            keep = pick if index == self.layers - 1 else base.every_token
            x = self.layer(net.layer(index), index, x, keep)
        return self.norm(net, x, "final_norm")

    def layer(self, net: Layers, index: int, x: Value, pick: Pick) -> Value:
        normed = self.norm(net, x, "attn_norm") if index else x
        attended = pick(self.attention(net, normed, self.layer_type(index)))
        x = net.build.add(pick(x), net.dense(attended, "attn.Wo", bias=self.attention_bias))
        return net.build.add(x, self.mlp(net, self.norm(net, x, "mlp_norm")))

    def layer_type(self, index: int) -> str:
        if self.layer_types:
            return self.layer_types[index]
        return _LOCAL if index % self.period else _GLOBAL

    def attention(self, net: Layers, x: Value, kind: str) -> Value:
        q, k, v = long_attention.project(net, x, "attn.Wqkv", kind, bias=self.attention_bias)
        if kind == _LOCAL:
            return long_attention.attend_locally(net, q, k, v)
        return long_attention.attend_globally(net, q, k, v)

    def mlp(self, net: Layers, x: Value) -> Value:
        inner, gate = net.stacked_dense(x, "mlp.Wi", (1, 1), self.inner_width, bias=self.mlp_bias)
        gated = net.build.multiply(net.build.activate(inner, self.activation), gate)
        return net.dense(gated, "mlp.Wo", inputs=self.inner_width, bias=self.mlp_bias)

    def norm(self, net: Layers, x: Value, name: str) -> Value:
        return net.norm(x, name, bias=self.norm_bias)

    def logits(self, net: Layers, pick: Pick, classes: int) -> Value:
        if not self.pools_mean:
            return self.head(net, self.states(net, pick), classes)
        states = self.states(net, base.every_token)
        return self.head(net, net.build.matmul(net.input("shares", ANY, ANY), states), classes)

    def token_logits(self, net: Layers, classes: int) -> Value:
        return self.head(net, self.states(net, base.every_token), classes)

    def head(self, net: Layers, x: Value, classes: int) -> Value:
        x = net.dense(x, "head.dense", bias=self.head_bias, exact=True)
        x = self.norm(net, net.build.activate(x, self.head_activation), "head.norm")
        return net.dense(x, self.classifier_name, outputs=classes, exact=True)


def _read_thetas(config: Settings) -> dict[str, float]:
    """transformers 5 keeps them in rope_parameters, and reads the older keys where it has none."""
    config.refuse("rope_scaling")
    ropes = config.section("rope_parameters")
    ropes.refuse_all_but(_GLOBAL, _LOCAL)
    older = {_GLOBAL: config.number("global_rope_theta", 160_000)}
    # In transformers 4, null meant the same as the global layers'.
    usual = older[_GLOBAL] if "local_rope_theta" in config else 10_000
    older[_LOCAL] = config.number("local_rope_theta", usual)
    return {kind: long_attention.read_theta(ropes.section(kind), older[kind]) for kind in older}
