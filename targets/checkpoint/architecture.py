"""Reads the encoder's dimensions from config.json, and knows what each family calls its layers."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

from targets.checkpoint.layout import MODEL_TYPES
from targets.checkpoint.setting_types import positive_number
from targets.errors import InvalidModel

Config = Mapping[str, Any]

_ACTIVATIONS = {
    "gelu": "gelu",
    "gelu_python": "gelu",
    "gelu_new": "gelu_tanh",
    "gelu_fast": "gelu_tanh",
    "gelu_pytorch_tanh": "gelu_tanh",
    "relu": "relu",
    "silu": "silu",
    "swish": "silu",
}
_DISTILBERT_KEYS = {
    "hidden_size": "dim",
    "intermediate_size": "hidden_dim",
    "num_hidden_layers": "n_layers",
    "num_attention_heads": "n_heads",
    "hidden_act": "activation",
}
_USE_AN_EXPORT = "Export it to ONNX, and deliver that with its tokenizer."


@dataclass(frozen=True)
class Names:
    layer: str = "encoder.layer"
    query: str = "attention.self.query"
    key: str = "attention.self.key"
    value: str = "attention.self.value"
    attended: str = "attention.output.dense"
    attended_norm: str = "attention.output.LayerNorm"
    expand: str = "intermediate.dense"
    contract: str = "output.dense"
    output_norm: str = "output.LayerNorm"
    pooler: str = "pooler.dense"
    pooler_activation: str = "tanh"
    classifier: str = "classifier"


_ROBERTA = replace(Names(), pooler="classifier.dense", classifier="classifier.out_proj")
_NAMES = {
    "bert": Names(),
    "roberta": _ROBERTA,
    "xlm-roberta": _ROBERTA,
    "distilbert": Names(
        layer="transformer.layer",
        query="attention.q_lin",
        key="attention.k_lin",
        value="attention.v_lin",
        attended="attention.out_lin",
        attended_norm="sa_layer_norm",
        expand="ffn.lin1",
        contract="ffn.lin2",
        output_norm="output_layer_norm",
        pooler="pre_classifier",
        pooler_activation="relu",
    ),
}


@dataclass(frozen=True)
class Architecture:
    kind: str
    names: Names
    layers: int
    heads: int
    width: int
    inner_width: int
    activation: str
    epsilon: float
    words: int
    positions: int
    segments: int
    """Zero where there are no token types."""
    padding_id: int | None
    """RoBERTa's positions start after this number, and skip padding. BERT's start at zero."""

    @classmethod
    def read(cls, config: Config) -> "Architecture":
        refuse_unsupported(config)
        kind = config["model_type"]
        keys = _DISTILBERT_KEYS if kind == "distilbert" else {}

        def size(key: str, default: int | None = None) -> int:
            return positive_number(config, keys.get(key, key), default)

        activation = str(config.get(keys.get("hidden_act", "hidden_act"), "gelu"))
        if activation not in _ACTIVATIONS:
            raise InvalidModel(f"its activation, {activation}, is not supported. {_USE_AN_EXPORT}")
        if size("hidden_size") % size("num_attention_heads"):
            raise InvalidModel("config.json's heads do not divide its hidden size. Correct it.")
        return cls(
            kind=kind,
            names=_NAMES[kind],
            layers=size("num_hidden_layers"),
            heads=size("num_attention_heads"),
            width=size("hidden_size"),
            inner_width=size("intermediate_size"),
            activation=_ACTIVATIONS[activation],
            epsilon=1e-12 if kind == "distilbert" else float(config.get("layer_norm_eps", 1e-12)),
            words=size("vocab_size"),
            positions=size("max_position_embeddings", 512),
            segments=0 if kind == "distilbert" else size("type_vocab_size", 2),
            padding_id=_padding_id(config),
        )


def refuse_unsupported(config: Config) -> None:
    kind = config.get("model_type")
    # Settings for other tools aside, `auto_map` means that the layers are not what the type says.
    if any(name.startswith("AutoModel") for name in config.get("auto_map", ())):
        raise InvalidModel(
            f"this {kind} model needs code of its own (auto_map in config.json), which is never "
            f"run. {_USE_AN_EXPORT}"
        )
    if kind not in MODEL_TYPES:
        classes = "".join(f" ({name})" for name in class_names(config))
        raise InvalidModel(
            f"its architecture is {kind or 'not named in config.json'}{classes}. Checkpoints of "
            f"BERT, DistilBERT, RoBERTa and XLM-RoBERTa are supported. {_USE_AN_EXPORT}"
        )
    if (positions := config.get("position_embedding_type") or "absolute") != "absolute":
        raise InvalidModel(f"its {positions} positions are not supported. {_USE_AN_EXPORT}")
    if config.get("is_decoder"):
        raise InvalidModel("it is a decoder (is_decoder in config.json). Use an encoder.")


def class_names(config: Config) -> list[str]:
    return list(config.get("architectures", ()))


def most_tokens(config: Config) -> int:
    """How long a text the position table has room for."""
    padding_id = _padding_id(config)
    unused = 0 if padding_id is None else padding_id + 1
    return positive_number(config, "max_position_embeddings", 512) - unused


def _padding_id(config: Config) -> int | None:
    # The last two serve only as ONNX exports.
    if config.get("model_type") not in ("roberta", "xlm-roberta", "camembert", "mpnet"):
        return None
    padding_id: int = config.get("pad_token_id", 1)
    if padding_id < 0:
        raise InvalidModel(f"config.json's pad_token_id is {padding_id}, not a token. Correct it.")
    return padding_id
