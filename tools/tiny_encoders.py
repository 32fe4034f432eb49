"""Tiny checkpoints of the architectures beyond BERT, DistilBERT and RoBERTa.

Their tensors' names and shapes are those that transformers saved for `tools.record_encoders`.
"""

import string
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from tools.tiny_checkpoints import Json, Variant, write_checkpoint, write_json, write_safetensors

LENGTH = 300
"""Enough for MPNet's farthest bucket, and for several blocks of local attention."""
TASKS = ("classify", "rerank", "embed", "entities")
_CLASSES = {
    "camembert": "Camembert",
    "deberta-v2": "DebertaV2",
    "electra": "Electra",
    "modernbert": "ModernBert",
    "mpnet": "MPNet",
    "nomic_bert": "NomicBert",
}
_HEADS = {"embed": "ForMaskedLM", "entities": "ForTokenClassification"}
_LABELS = {"rerank": ["LABEL_0"], "entities": ["I-LOC", "B-PER", "O", "I-PER", "B-LOC"]}


@dataclass(frozen=True)
class Encoder:
    model_type: str
    config: Json = field(default_factory=dict)
    tasks: Sequence[str] = ("classify",)
    tokenizer_config: Json = field(default_factory=dict)


_DEBERTA_V3 = {
    "relative_attention": True,
    "pos_att_type": ["p2c", "c2p"],
    "position_buckets": 16,
    "max_relative_positions": -1,
    "norm_rel_ebd": "layer_norm",
    "share_att_key": True,
    "position_biased_input": False,
}
_DEBERTA_V2 = _DEBERTA_V3 | {"pos_att_type": "p2c|c2p", "conv_kernel_size": 3, "conv_act": "gelu"}
_MODERN = {"num_hidden_layers": 4, "local_attention": 12}
_BIASES = ("norm_bias", "attention_bias", "mlp_bias", "classifier_bias")

ENCODERS = {
    "mpnet": Encoder("mpnet", {}, TASKS),
    "mpnet_ignored_settings": Encoder(
        "mpnet", {"relative_attention_num_buckets": 40, "pad_token_id": 0, "hidden_act": "relu"}
    ),
    "camembert": Encoder("camembert", {}, TASKS),
    "electra": Encoder("electra", {"embedding_size": 8}, TASKS),
    "electra_unprojected": Encoder("electra", {"embedding_size": 16, "hidden_act": "relu"}),
    "nomic": Encoder("nomic_bert", {}, TASKS),
    "nomic_other_rotation": Encoder(
        "nomic_bert",
        {
            "hidden_act": "gelu",
            "layer_norm_eps": 0.1,
            "rope_parameters": {"rope_type": "dynamic", "factor": 2.0, "rope_theta": 50.0},
        },
    ),
    "modernbert": Encoder("modernbert", _MODERN, TASKS),
    "modernbert_older_keys": Encoder(
        "modernbert",
        {
            **_MODERN,
            **dict.fromkeys(_BIASES, True),
            "classifier_pooling": "mean",
            "global_attn_every_n_layers": 2,
            "global_rope_theta": 500.0,
            "local_rope_theta": 20.0,
        },
    ),
    "modernbert_newer_keys": Encoder(
        "modernbert",
        {
            "layer_types": ["sliding_attention", "full_attention"],
            "sliding_window": 3,
            "rope_parameters": {
                "full_attention": {"rope_type": "default", "rope_theta": 30.0},
                "sliding_attention": {"rope_type": "default", "rope_theta": 5.0},
            },
            "hidden_activation": "silu",
            "classifier_activation": "relu",
            "norm_eps": 0.1,
        },
        tokenizer_config={"tokenizer_class": "RobertaTokenizer", "add_prefix_space": False},
    ),
    "deberta_v3": Encoder("deberta-v2", _DEBERTA_V3, TASKS),
    "deberta_v2": Encoder(
        "deberta-v2",
        _DEBERTA_V2,
        ("classify", "entities"),
        {"do_lower_case": True, "add_prefix_space": False},
    ),
    "deberta_own_projections": Encoder(
        "deberta-v2",
        {
            "relative_attention": True,
            "pos_att_type": ["c2p", "p2c"],
            "max_relative_positions": 9,
            "type_vocab_size": 2,
            "embedding_size": 8,
            "conv_kernel_size": 5,
            "pooler_hidden_act": "tanh",
        },
    ),
    "deberta_one_term": Encoder(
        "deberta-v2", _DEBERTA_V3 | {"pos_att_type": "p2c", "max_relative_positions": 40}
    ),
    "deberta_absolute": Encoder("deberta-v2", {"pos_att_type": ["c2p"]}),
}
CASES = [(name, task) for name, encoder in ENCODERS.items() for task in encoder.tasks]

_ENDS = {"type": "BertProcessing", "cls": ["<s>", 0], "sep": ["</s>", 2]}
_DEBERTA_SPECIALS = ["[PAD]", "[CLS]", "[SEP]", "[UNK]", "[MASK]"]
_DEBERTA_PIECES = ["▁", "▁the", "▁is", "▁good", "▁good.", "▁café", *string.ascii_letters, *",.?"]
_DEBERTA_VOCABULARY = [
    *([piece, 0.0] for piece in _DEBERTA_SPECIALS),
    *([piece, -1.0] for piece in _DEBERTA_PIECES),
]
# By model_type: whose tokenizer files it borrows, with what settings and parts of tokenizer.json.
_TOKENIZERS: dict[str, tuple[str, Json, Json | None]] = {
    "camembert": ("xlm-roberta", {"additional_special_tokens": []}, None),
    "deberta-v2": (
        "xlm-roberta",
        {},
        {
            "added_tokens": [],
            "post_processor": None,
            "model": {"type": "Unigram", "unk_id": 3, "vocab": _DEBERTA_VOCABULARY},
        },
    ),
    "modernbert": (
        "roberta",
        {
            "tokenizer_class": "PreTrainedTokenizerFast",
            "pad_token": "<pad>",
            "model_input_names": ["input_ids", "attention_mask"],
        },
        {"normalizer": {"type": "NFC"}, "post_processor": _ENDS},
    ),
    "mpnet": (
        "bert",
        {
            **dict.fromkeys(("bos_token", "cls_token"), "[CLS]"),
            **dict.fromkeys(("eos_token", "sep_token"), "[SEP]"),
            "pad_token": "[PAD]",
            "mask_token": "[MASK]",
        },
        None,
    ),
}


def write_settings(folder: Path, name: str, task: str) -> Path:
    """Its config and tokenizer, beside weights that are not yet its own."""
    encoder = ENCODERS[name]
    kin, settings, parts = _TOKENIZERS.get(encoder.model_type, ("bert", {}, None))
    settings = {"model_max_length": LENGTH} | settings | encoder.tokenizer_config
    write_checkpoint(folder, Variant(kin, "embed", tokenizer_config=settings, tokenizer_json=parts))
    head = _HEADS.get(task, "ForSequenceClassification")
    config = {
        "model_type": encoder.model_type,
        "architectures": [_CLASSES[encoder.model_type] + head],
        "id2label": dict(enumerate(_LABELS.get(task, ["bad", "fair", "good"]))),
        "vocab_size": 280,
        "pad_token_id": 1,
        "max_position_embeddings": LENGTH + 2,
        "hidden_size": 16,
        "intermediate_size": 24,
        "num_hidden_layers": 2,
        "num_attention_heads": 2,
    }
    write_json(folder / "config.json", config | encoder.config)
    return folder


def write_weights(folder: Path, shapes: Mapping[str, Sequence[int]]) -> Path:
    random = np.random.RandomState(0)
    tensors = {
        name: random.normal(len(shape) == 1 and name.endswith("weight"), 0.3, shape)
        for name, shape in shapes.items()
    }
    write_safetensors(folder / "model.safetensors", tensors)
    return folder
