"""An encoder that is unlike BERT in every way: pre-norm, no biases, rotary positions, gated MLP."""

import numpy as np

from targets.checkpoint.architectures import base
from targets.checkpoint.architectures.base import ANY


class RotaryEncoder(base.Architecture):
    prefixes = ("model.",)
    layer_name = "layers.{}"
    epsilon = 1e-5

    def __init__(self, config):
        self.layers = config.size("num_hidden_layers")
        self.width = config.size("hidden_size")
        self.heads = base.read_heads(config, "num_attention_heads", self.width)
        self.inner_width = config.size("intermediate_size")
        self.words = config.size("vocab_size")
        self.most_tokens = config.size("max_position_embeddings")
        self.theta = config.number("rope_theta", 10_000)

    def inputs(self, weights, texts):
        ids = np.concatenate([text.ids for text in texts])
        return {
            "embedded": weights.look_up("embeddings.weight", self.words, self.width, ids),
            "positions": np.concatenate([np.arange(len(t.ids), dtype=np.int32) for t in texts]),
            "mask": base.text_mask(texts),
        }

    def states(self, net, pick):
        x, add = net.input("embedded", ANY, self.width), net.build.add
        for index in range(self.layers):
            layer = net.layer(index)
            x = add(x, self.attention(layer, layer.norm(x, "attn_norm", bias=False)))
            x = add(x, self.mlp(layer, layer.norm(x, "mlp_norm", bias=False)))
        return net.norm(pick(x), "final_norm", bias=False)

    def attention(self, net, x):
        build, width = net.build, self.width
        qkv = net.dense(x, "Wqkv", outputs=3 * width, bias=False)
        q, k, v = (
            net.split_heads(build.slice_columns(qkv, start, start + width))
            for start in range(0, 3 * width, width)
        )
        q = build.multiply(self.rotate(net, q), build.constant([net.head_width**-0.5]))
        attended = net.attend(q, self.rotate(net, k), v, net.input("mask", ANY, ANY))
        return net.dense(attended, "Wo", bias=False)

    def rotate(self, net, x):
        build, half = net.build, net.head_width // 2
        angles = np.outer(np.arange(self.most_tokens), self.theta ** -(np.arange(half) / half))
        positions = net.input("positions", ANY, dtype=np.int32)
        cos = build.gather(build.constant(np.tile(np.cos(angles), 2)), positions)
        sin = build.gather(build.constant(np.hstack([-np.sin(angles), np.sin(angles)])), positions)
        halves = [build.slice_columns(x, half, 2 * half), build.slice_columns(x, 0, half)]
        return build.add(build.multiply(x, cos), build.multiply(build.concatenate(halves, 2), sin))

    def mlp(self, net, x):
        gate = net.build.activate(
            net.dense(x, "gate", outputs=self.inner_width, bias=False), "silu"
        )
        up = net.dense(x, "up", outputs=self.inner_width, bias=False)
        return net.dense(net.build.multiply(gate, up), "down", inputs=self.inner_width, bias=False)

    def logits(self, net, pick, classes):
        # A text's row of the mask, through softmax, weighs all of its tokens alike.
        shares = net.build.activate(pick(net.input("mask", ANY, ANY)), "softmax")
        means = net.build.matmul(shares, self.states(net, base.every_token))
        return net.dense(means, self.classifier_name, outputs=classes, bias=False, exact=True)
