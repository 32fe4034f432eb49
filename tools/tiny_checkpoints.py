"""Writes Hugging Face folders of a few kilobytes, with seeded weights, in every supported form."""

import json
import string
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

Json = dict[str, Any]

WIDTH, INNER_WIDTH, LENGTH = 16, 24, 48
_WORDS = ["the", "and", "is", "good", "bad", "film", "cafe", "café", "Hello", "hello", "日", "本"]
_LETTERS = list(string.ascii_letters + string.digits + ".,!?'")
WORD_PIECES = [
    *("[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]"),
    *_WORDS,
    *_LETTERS,
    *(f"##{letter}" for letter in _LETTERS),
]
_ROBERTA_SPECIALS = ["<s>", "<pad>", "</s>", "<unk>", "<mask>"]
_ROBERTA_ENDS = {
    "type": "RobertaProcessing",
    "cls": ["<s>", 0],
    "sep": ["</s>", 2],
    "trim_offsets": True,
    "add_prefix_space": True,
}
BERT_NORMALIZER = {
    "type": "BertNormalizer",
    "clean_text": True,
    "handle_chinese_chars": True,
    "strip_accents": None,
    "lowercase": True,
}
_MERGES = [("t", "h"), ("th", "e"), ("Ġ", "the"), ("i", "s"), ("Ġ", "is"), ("o", "o")]
_CLASS_PREFIXES = {
    "bert": "Bert",
    "distilbert": "DistilBert",
    "roberta": "Roberta",
    "xlm-roberta": "XLMRoberta",
}
# Four projections, two norms, and the feed-forward layers.
_BERT_LAYER = (
    *("attention.self.query", "attention.self.key", "attention.self.value"),
    *("attention.output.dense", "attention.output.LayerNorm", "output.LayerNorm"),
    *("intermediate.dense", "output.dense"),
)
_DISTILBERT_LAYER = (
    *("attention.q_lin", "attention.k_lin", "attention.v_lin", "attention.out_lin"),
    *("sa_layer_norm", "output_layer_norm", "ffn.lin1", "ffn.lin2"),
)
_LAYER_SHAPES = (*[(WIDTH, WIDTH)] * 4, *[(WIDTH,)] * 2, (INNER_WIDTH, WIDTH), (WIDTH, INNER_WIDTH))
_CLASSIFIERS = {
    "bert": ("bert.pooler.dense", "classifier"),
    "distilbert": ("pre_classifier", "classifier"),
    "roberta": ("classifier.dense", "classifier.out_proj"),
}
_IDENTITY = "torch.nn.modules.linear.Identity"


@dataclass(frozen=True)
class Variant:
    model_type: str
    task: str
    """classify, rerank, embed or entities."""
    labels: Sequence[str] = ("bad", "fair", "good")
    dtype: str = "F32"
    shards: int = 1
    config: Json = field(default_factory=dict)
    tokenizer_config: Json = field(default_factory=dict)
    tokenizer_json: Json | None = None
    """If given, a tokenizer.json is written, in which these parts replace the usual ones."""
    pooling: Json | None = None
    after_pooling: Sequence[str | tuple[str, Json]] = ()
    """Modules by class, perhaps with their settings."""
    files: Mapping[str, Json] = field(default_factory=dict)

    @property
    def has_classifier(self) -> bool:
        return self.task != "embed" and not self.pooling


VARIANTS = {
    "bert": Variant("bert", "classify"),
    "bert_cased_multi_label": Variant(
        "bert",
        "classify",
        config={"problem_type": "multi_label_classification", "hidden_act": "gelu_new"},
        tokenizer_config={"do_lower_case": False, "model_max_length": 20},
    ),
    "bert_regression": Variant(
        "bert",
        "classify",
        ["stars"],
        config={"problem_type": "regression", "hidden_act": "silu"},
        tokenizer_config={"truncation_side": "left", "strip_accents": False},
    ),
    "distilbert_float16_sharded": Variant("distilbert", "classify", dtype="F16", shards=3),
    "distilbert_one_label": Variant(
        "distilbert", "classify", ["toxic"], config={"activation": "relu"}
    ),
    "roberta_bfloat16": Variant("roberta", "classify", dtype="BF16"),
    "xlm_roberta": Variant("xlm-roberta", "classify"),
    "bert_cross_encoder": Variant(
        "bert", "rerank", ["LABEL_0"], config={"sbert_ce_default_activation_function": _IDENTITY}
    ),
    "xlm_roberta_cross_encoder": Variant("xlm-roberta", "rerank", ["LABEL_0"]),
    "bert_bare": Variant("bert", "embed"),
    "bert_mean_normalised": Variant(
        "bert",
        "embed",
        pooling={"pooling_mode_mean_tokens": True},
        after_pooling=["Normalize"],
        files={
            "sentence_bert_config.json": {"max_seq_length": 24},
            "config_sentence_transformers.json": {
                "prompts": {"query": "query: "},
                "default_prompt_name": "query",
            },
        },
    ),
    "distilbert_cls_dense": Variant(
        "distilbert",
        "embed",
        pooling={"pooling_mode_cls_token": True, "pooling_mode_mean_tokens": False},
        after_pooling=["Dense", "Normalize"],
    ),
    "roberta_other_poolings": Variant(
        "roberta",
        "embed",
        pooling={"pooling_mode": ["max", "mean_sqrt_len_tokens", "weightedmean", "lasttoken"]},
        files={"sentence_bert_config.json": {"max_seq_length": LENGTH, "do_lower_case": True}},
    ),
}


def write_checkpoint(folder: Path, variant: Variant) -> Path:
    folder.mkdir(parents=True, exist_ok=True)
    random = np.random.RandomState(0)  # Its stream, unlike a Generator's, never changes.
    config = _config(variant, words=_write_tokenizer(folder, variant))
    write_json(folder / "config.json", config)
    tensors = {
        name: random.normal("norm.weight" in name.lower(), 0.3, shape)
        for name, shape in _shapes(config, variant)
    }
    _write_weights(folder, tensors, variant)
    if variant.pooling:
        _write_modules(folder, variant, random)
    for name, content in variant.files.items():
        write_json(folder / name, content)
    return folder


def write_json(path: Path, value: object) -> None:
    path.parent.mkdir(exist_ok=True)
    path.write_text(json.dumps(value))


def write_safetensors(path: Path, tensors: Mapping[str, NDArray[Any]], dtype: str = "F32") -> None:
    """Not by the library, whose numpy side has no bfloat16."""
    header: Json = {"__metadata__": {"format": "pt"}}
    data = b""
    for name, values in tensors.items():
        stored = values.astype("<f2" if dtype == "F16" else "<f4")
        stored = (stored.view("<u4") >> 16).astype("<u2") if dtype == "BF16" else stored
        offsets = [len(data), len(data) + stored.nbytes]
        header[name] = {"dtype": dtype, "shape": values.shape, "data_offsets": offsets}
        data += stored.tobytes()
    text = json.dumps(header).encode()
    path.write_bytes(len(text).to_bytes(8, "little") + text + data)


def _config(variant: Variant, words: int) -> Json:
    kind = variant.model_type
    unit = "Token" if variant.task == "entities" else "Sequence"
    head = f"For{unit}Classification" if variant.has_classifier else "Model"
    config: Json = {
        "model_type": kind,
        "architectures": [_CLASS_PREFIXES[kind] + head],
        "id2label": dict(enumerate(variant.labels)),
        "vocab_size": words,
        "max_position_embeddings": LENGTH + 2 * ("roberta" in kind),
    }
    if kind == "distilbert":
        config |= {"dim": WIDTH, "hidden_dim": INNER_WIDTH, "n_layers": 2, "n_heads": 4}
    else:
        config |= {"hidden_size": WIDTH, "intermediate_size": INNER_WIDTH}
        config |= {"num_hidden_layers": 2, "num_attention_heads": 4}
    if "roberta" in kind:
        config |= {"type_vocab_size": 1, "pad_token_id": 1, "layer_norm_eps": 1e-5}
    return config | variant.config


def _shapes(config: Json, variant: Variant) -> Iterator[tuple[str, tuple[int, ...]]]:
    kind = variant.model_type.removeprefix("xlm-")
    prefix = f"{kind}." if variant.has_classifier else ""
    tables = {"word": config["vocab_size"], "position": config["max_position_embeddings"]}
    if kind != "distilbert":
        tables["token_type"] = config.get("type_vocab_size", 2)
    for table, rows in tables.items():
        yield f"{prefix}embeddings.{table}_embeddings.weight", (rows, WIDTH)

    is_distilled = kind == "distilbert"
    stack, names = ("transformer", _DISTILBERT_LAYER) if is_distilled else ("encoder", _BERT_LAYER)
    modules: dict[str, tuple[int, ...]] = {f"{prefix}embeddings.LayerNorm": (WIDTH,)}
    for index in range(2):
        for name, shape in zip(names, _LAYER_SHAPES, strict=True):
            modules[f"{prefix}{stack}.layer.{index}.{name}"] = shape
    if variant.task == "entities":
        modules["classifier"] = (len(variant.labels), WIDTH)
    elif variant.has_classifier:
        pooler, classifier = _CLASSIFIERS[kind]
        modules |= {pooler: (WIDTH, WIDTH), classifier: (len(variant.labels), WIDTH)}
    for name, shape in modules.items():
        yield f"{name}.weight", shape
        yield f"{name}.bias", shape[:1]


def _write_weights(folder: Path, tensors: Mapping[str, NDArray[Any]], variant: Variant) -> None:
    if (count := variant.shards) == 1:
        write_safetensors(folder / "model.safetensors", tensors, variant.dtype)
        return
    homes = {
        name: f"model-{index % count + 1:05}-of-{count:05}.safetensors"
        for index, name in enumerate(tensors)
    }
    for shard in set(homes.values()):
        held = {name: values for name, values in tensors.items() if homes[name] == shard}
        write_safetensors(folder / shard, held, variant.dtype)
    write_json(folder / "model.safetensors.index.json", {"metadata": {}, "weight_map": homes})


def _write_modules(folder: Path, variant: Variant, random: np.random.RandomState) -> None:
    modules = []
    for index, module in enumerate(["Transformer", "Pooling", *variant.after_pooling]):
        kind, settings = (module, {}) if isinstance(module, str) else module
        path = f"{index}_{kind}" if index else ""
        type_name = f"sentence_transformers.models.{kind}"
        modules.append({"idx": index, "name": str(index), "path": path, "type": type_name})
        layer = {}
        if kind == "Pooling":
            settings = {"word_embedding_dimension": WIDTH, **(variant.pooling or {})}
        elif kind == "Dense":
            settings = {"in_features": WIDTH, "out_features": 6} | settings
            units, width = settings["out_features"], settings["in_features"]
            layer["linear.weight"] = random.randn(units, width) / 4
            if settings.get("bias", True):
                layer["linear.bias"] = random.randn(units)
            if settings.get("use_residual") and units != width:
                layer["residual.weight"] = random.randn(units, width) / 4
        elif kind == "LayerNorm":
            layer = {f"norm.{n}": random.randn(settings["dimension"]) for n in ("weight", "bias")}
        if settings:
            write_json(folder / path / "config.json", settings)
        if layer:
            write_safetensors(folder / path / "model.safetensors", layer)
    write_json(folder / "modules.json", modules)


def _write_tokenizer(folder: Path, variant: Variant) -> int:
    """Returns the size of the vocabulary."""
    settings = {"model_max_length": LENGTH} | variant.tokenizer_config
    write_json(folder / "tokenizer_config.json", settings)
    parts = variant.tokenizer_json
    if variant.model_type == "roberta":
        # Byte-level BPE writes printable bytes as themselves, and the other 68 from U+0100 on.
        codes = [*range(33, 127), *range(161, 173), *range(174, 256 + 68)]
        pieces = [*_ROBERTA_SPECIALS, *map(chr, codes), *map("".join, _MERGES)]
        write_json(folder / "vocab.json", _numbered(pieces))
        lines = ["#version: 0.2", *map(" ".join, _MERGES)]
        (folder / "merges.txt").write_text("\n".join(lines) + "\n", "utf-8")
        whole = _byte_pairs(pieces)
    elif variant.model_type == "xlm-roberta":
        pieces = [*_ROBERTA_SPECIALS, "▁", *(f"▁{word}" for word in _WORDS), *_LETTERS]
        whole, parts = _unigram(pieces), parts or {}
    else:
        pieces = WORD_PIECES
        (folder / "vocab.txt").write_text("\n".join(pieces) + "\n", "utf-8")
        whole = _word_pieces(pieces)
    if parts is not None:
        write_json(folder / "tokenizer.json", whole | parts)
    return len(pieces)


def _numbered(pieces: Sequence[str]) -> dict[str, int]:
    return {piece: index for index, piece in enumerate(pieces)}


def _tokenizer_json(pieces: Sequence[str], **parts: Json) -> Json:
    flags = dict.fromkeys(("single_word", "lstrip", "rstrip", "normalized"), False)
    specials = [
        {"id": index, "content": token, "special": True, **flags}
        for index, token in enumerate(pieces[:5])
    ]
    return {"version": "1.0", "added_tokens": specials, **parts}


def _word_pieces(pieces: Sequence[str]) -> Json:
    return _tokenizer_json(
        pieces,
        normalizer=BERT_NORMALIZER,
        pre_tokenizer={"type": "BertPreTokenizer"},
        post_processor={"type": "BertProcessing", "cls": ["[CLS]", 2], "sep": ["[SEP]", 3]},
        model={
            "type": "WordPiece",
            "vocab": _numbered(pieces),
            "unk_token": "[UNK]",
            "continuing_subword_prefix": "##",
            "max_input_chars_per_word": 100,
        },
    )


def _byte_pairs(pieces: Sequence[str]) -> Json:
    return _tokenizer_json(
        pieces,
        pre_tokenizer={"type": "ByteLevel", "add_prefix_space": False, "trim_offsets": True},
        post_processor=_ROBERTA_ENDS,
        model={"type": "BPE", "vocab": _numbered(pieces), "merges": _MERGES},
    )


def _unigram(pieces: Sequence[str]) -> Json:
    metaspace = {"type": "Metaspace", "replacement": "▁", "prepend_scheme": "always", "split": True}
    return _tokenizer_json(
        pieces,
        pre_tokenizer={
            "type": "Sequence",
            "pretokenizers": [{"type": "WhitespaceSplit"}, metaspace],
        },
        post_processor=_ROBERTA_ENDS,
        model={"type": "Unigram", "unk_id": 3, "vocab": [[piece, -1.0] for piece in pieces]},
    )
