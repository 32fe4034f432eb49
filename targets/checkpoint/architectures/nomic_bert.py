"""NomicBERT (Nussbaum et al., 2024): BERT with rotary positions and SwiGLU, and few biases."""

from targets.checkpoint.architectures import base, long_attention
from targets.checkpoint.architectures.base import ANY, Inputs, Layers, Pick, Texts, Value
from targets.checkpoint.architectures.bert import Bert
from targets.checkpoint.files import Settings
from targets.checkpoint.weights import Weights

# Nomic's own code has other names for transformers' settings. Many configs have only these.
_NOMICS_NAMES = {
    "num_hidden_layers": ("n_layer", 12),
    "hidden_size": ("n_embd", 768),
    "num_attention_heads": ("n_head", 12),
    "intermediate_size": ("n_inner", 3072),
    "layer_norm_eps": ("layer_norm_epsilon", 1e-12),
    "max_position_embeddings": ("max_trained_positions", 2048),
    "rope_theta": ("rotary_emb_base", 1000),
}
_GATES = {"swiglu": "silu", "geglu": "gelu"}


class NomicBert(Bert):
    prefixes = ("nomic_bert.", "bert.")
    layer_name = "encoder.layers.{}"
    is_part_of_transformers = False  # It is now, but its checkpoints still name Nomic's code.

    def __init__(self, config: Settings) -> None:
        _refuse_variants(config)
        usual = {key: config.get(old) or value for key, (old, value) in _NOMICS_NAMES.items()}
        usual["hidden_act"] = _GATES[config.choice("activation_function", *_GATES)]
        config = Settings(usual | {key: each for key, each in config.items() if each is not None})
        super().__init__(config)
        self.positions = 0
        long_attention.check_rotary_heads(config, self.width // self.heads)
        rope = config.section("rope_scaling" if config.get("rope_scaling") else "rope_parameters")
        self.theta = long_attention.read_theta(rope, config.number("rope_theta", 0))
        # Past the positions that it was trained on, Nomic's code would stretch the angles.
        if self.most_tokens > config.size("max_trained_positions", 2048):
            config.refuse("rotary_scaling_factor")

    def inputs(self, weights: Weights, texts: Texts) -> Inputs:
        return {
            "embedded": self.look_up(weights, texts),
            **long_attention.rotation_inputs(
                "rotation", texts, self.theta, self.width // self.heads
            ),
            **long_attention.global_inputs(texts),
        }

    def states(self, net: Layers, pick: Pick) -> Value:
        x = net.norm(net.input("embedded", ANY, self.width), "emb_ln")
        for index in range(self.layers):
            x = self.block(
                net.layer(index), x, pick if index == self.layers - 1 else base.every_token
            )
        return x

    def block(self, net: Layers, x: Value, pick: Pick) -> Value:
        q, k, v = long_attention.project(net, x, "attn.Wqkv", "rotation", bias=False)
        attended = pick(long_attention.attend_globally(net, q, k, v))
        change = net.dense(attended, "attn.out_proj", bias=False)
        x = net.norm(net.build.add(change, pick(x)), "norm1")
        return net.norm(net.build.add(self.mlp(net, x), x), "norm2")

    def mlp(self, net: Layers, x: Value) -> Value:
        up = net.dense(x, "mlp.fc11", outputs=self.inner_width, bias=False)
        gate = net.dense(x, "mlp.fc12", outputs=self.inner_width, bias=False)
        gated = net.build.multiply(net.build.activate(gate, self.activation), up)
        return net.dense(gated, "mlp.fc2", inputs=self.inner_width, bias=False)


def _refuse_variants(config: Settings) -> None:
    """Nomic's code follows these, and transformers passes over them."""
    config.refuse("causal", "prenorm", "parallel_block", "use_rms_norm", "moe_every_n_layers")
    config.refuse("qkv_proj_bias", "mlp_fc1_bias", "mlp_fc2_bias", "num_heads_kv")
    config.refuse("rotary_emb_interleaved", "rotary_emb_scale_base", "rotary_head_dim")
    config.refuse("scale_attn_by_inverse_layer_idx", "norm_mlp")
    base.refuse_unless(config, rotary_emb_fraction=1, scale_attn_weights=True)
