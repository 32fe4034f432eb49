"""Tiny checkpoints that each differ from the usual by a setting which changes the answers."""

from typing import Any

from tools.tiny_checkpoints import BERT_NORMALIZER, WIDTH, WORD_PIECES, Json, Variant

MODEL, ENCODER = "config_sentence_transformers.json", "sentence_bert_config.json"

_PROMPT = {"prompts": {"query": "the film is: "}, "default_prompt_name": "query"}
_CASED = {"normalizer": BERT_NORMALIZER | {"lowercase": False}}
_AS_IT_STANDS = {"tokenizer_class": "TokenizersBackend", "pad_token": "[PAD]"}
_SPARE_ROWS = {"vocab_size": len(WORD_PIECES) + 2}
_TO_SCORES = {"out_features": 1, "module_output_name": "scores"}


def _torch(name: str) -> str:
    return f"torch.nn.{name}"


def _dense(activation: str, **settings: object) -> tuple[str, Json]:
    return "Dense", {"activation_function": _torch(activation), **settings}


def _classifier(model_type: str = "bert", **fields: Any) -> Variant:
    return Variant(model_type, "classify", **fields)


def _reranker(model_type: str = "bert", **fields: Any) -> Variant:
    return Variant(model_type, "rerank", ["LABEL_0"], **fields)


def _embedder(model_type: str = "bert", **fields: Any) -> Variant:
    """Its vectors are cut to three numbers, to keep the recording small."""
    files = fields.pop("files", {})
    files[MODEL] = {"truncate_dim": 3} | files.get(MODEL, {})
    pooling = fields.pop("pooling", {"pooling_mode": "mean"})
    return Variant(model_type, "embed", pooling=pooling, files=files, **fields)


def _without_prompt(mode: str, **fields: Any) -> Variant:
    pooling = {"pooling_mode": mode, "include_prompt": False}
    return _embedder(pooling=pooling, files={MODEL: _PROMPT}, **fields)


def _calling_with(**settings: Json) -> Json:
    return {ENCODER: {"max_seq_length": 30, "processing_kwargs": settings}}


SETTINGS = {
    "truncate_dim_after_normalize": _embedder(after_pooling=["Normalize"]),
    **{
        f"{mode}_without_prompt": _without_prompt(mode)
        for mode in ("cls", "max", "mean", "mean_sqrt_len_tokens", "weightedmean", "lasttoken")
    },
    "prompt_ending_in_an_unnamed_token": _without_prompt(
        "mean", tokenizer_config=_AS_IT_STANDS, tokenizer_json={}
    ),
    "prompt_merging_with_the_text": _without_prompt("mean", model_type="roberta"),
    "text_max_length": _embedder(files=_calling_with(text={"max_length": 12})),
    "common_max_length_wins": _embedder(
        files=_calling_with(text={"max_length": 12}, common={"max_length": 40})
    ),
    "padded_and_split": _embedder(
        files=_calling_with(text={"padding": "max_length", "split_special_tokens": True})
    ),
    "tokenizer_args": _embedder(
        files={
            ENCODER: {
                "max_seq_length": 30,
                "tokenizer_args": {"model_max_length": 9, "do_lower_case": False},
            }
        }
    ),
    "older_name_of_settings": _embedder(
        "distilbert", files={"sentence_distilbert_config.json": {"max_seq_length": 10}}
    ),
    "lower_case_spares_special_tokens": _embedder(
        tokenizer_config={"do_lower_case": False}, files={ENCODER: {"do_lower_case": True}}
    ),
    "lower_case_before_several_normalizers": _embedder(
        tokenizer_config=_AS_IT_STANDS,
        tokenizer_json={
            "normalizer": {
                "type": "Sequence",
                "normalizers": [{"type": "NFD"}, {"type": "StripAccents"}],
            }
        },
        files={ENCODER: {"do_lower_case": True}},
    ),
    "layers_of_every_kind": _embedder(
        after_pooling=[
            _dense("GELU", out_features=WIDTH, use_residual=True),
            ("LayerNorm", {"dimension": WIDTH}),
            _dense("ReLU", use_residual=True, bias=False),
            "Dropout",
            _dense("SiLU", in_features=6),
            _dense("Sigmoid", in_features=6),
        ]
    ),
    "pooled_cross_encoder": _reranker(
        pooling={"pooling_mode": "cls"},
        after_pooling=[
            _dense("GELU", bias=False),
            ("LayerNorm", {"dimension": 6}),
            _dense("Identity", in_features=6, **_TO_SCORES),
        ],
        files={MODEL: {"model_type": "CrossEncoder", "activation_fn": _torch("Identity")}},
    ),
    "pooled_cross_encoder_with_prompt": _reranker(
        pooling={"pooling_mode": "mean", "include_prompt": False},
        after_pooling=[("Dense", _TO_SCORES)],
        files={MODEL: {"model_type": "CrossEncoder", **_PROMPT}},
    ),
    "cross_encoder_with_tanh": _reranker(
        config={"sentence_transformers": {"activation_fn": _torch("Tanh")}}
    ),
    "cross_encoder_trained_as_regression": _reranker(config={"problem_type": "regression"}),
    "cross_encoder_cut_from_the_left": _reranker(tokenizer_config={"truncation_side": "left"}),
    "no_segments_from_a_plain_tokenizer": _reranker(
        tokenizer_config=_AS_IT_STANDS, tokenizer_json={}
    ),
    "no_segments_from_distilberts_class": _reranker(
        config={"tokenizer_class": "DistilBertTokenizer"}
    ),
    "segments_by_input_names": _reranker(
        tokenizer_config=_AS_IT_STANDS
        | {"model_input_names": ["input_ids", "token_type_ids", "attention_mask"]},
        tokenizer_json={},
    ),
    "class_wins_over_the_files_template": _reranker(
        tokenizer_json={"post_processor": None, "pre_tokenizer": {"type": "WhitespaceSplit"}}
    ),
    "roberta_cross_encoder": _reranker("roberta", tokenizer_json={}),
    "split_special_tokens": _classifier(tokenizer_config={"split_special_tokens": True}),
    "class_lowers_a_cased_file": _classifier(tokenizer_json=_CASED),
    "plain_tokenizer_heeds_no_case_setting": _classifier(
        tokenizer_config=_AS_IT_STANDS | {"do_lower_case": True}, tokenizer_json=_CASED
    ),
    "accents_and_chinese": _classifier(
        tokenizer_config={
            "do_lower_case": False,
            "strip_accents": True,
            "tokenize_chinese_chars": False,
        },
        tokenizer_json={},
    ),
    "side_from_the_file": _classifier(
        tokenizer_json={
            "truncation": {
                "direction": "Left",
                "max_length": 9,
                "strategy": "LongestFirst",
                "stride": 0,
            }
        }
    ),
    "roberta_prefix_space": _classifier(
        "roberta", tokenizer_config={"add_prefix_space": True}, tokenizer_json={}
    ),
    "xlm_roberta_no_prefix_space": _classifier(
        "xlm-roberta",
        tokenizer_config={"add_prefix_space": False},
        tokenizer_json={"normalizer": {"type": "Lowercase"}},
    ),
    "tokens_that_only_the_settings_add": _classifier(
        config=_SPARE_ROWS,
        tokenizer_config={
            "added_tokens_decoder": {str(len(WORD_PIECES)): {"content": "suppose"}},
            "extra_special_tokens": ["oo", "the"],
        },
        tokenizer_json={},
    ),
    "added_tokens_beside_the_file": _classifier(
        config=_SPARE_ROWS,
        tokenizer_json={},
        files={"added_tokens.json": {"suppose": len(WORD_PIECES)}},
    ),
    "special_tokens_map_wins": _classifier(
        tokenizer_config={"cls_token": "[CLS]"},
        files={
            "special_tokens_map.json": {"cls_token": "[MASK]", "additional_special_tokens": ["is"]}
        },
    ),
    "special_token_that_takes_a_space": _classifier(
        "roberta",
        files={"special_tokens_map.json": {"eos_token": {"content": "</s>", "lstrip": True}}},
    ),
    "distilbert_under_berts_names": _classifier("distilbert", config={"num_attention_heads": 2}),
    "distilbert_sinusoidal": _classifier("distilbert", config={"sinusoidal_pos_embds": True}),
}
