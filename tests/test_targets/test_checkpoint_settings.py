"""A mistake in one of a checkpoint's JSON files is named, whichever command reads it."""

import pytest

from targets import checkpoint
from targets.checkpoint.export import export_classifier
from targets.errors import IncompleteModel, InvalidModel
from targets.executor import LoadOptions
from targets.families import load
from tests.support.checkpoints import edit_json, vectors
from tools.tiny_checkpoints import VARIANTS, write_checkpoint, write_json

CONFIG, SENTENCE = "config.json", "config_sentence_transformers.json"


@pytest.mark.parametrize(
    ("variant", "file", "key", "value"),
    [
        ("bert", CONFIG, "architectures", 1),
        ("bert", CONFIG, "auto_map", [0.5]),
        ("bert", CONFIG, "hidden_size", "16"),
        ("bert", CONFIG, "id2label", ["a", "b", "c"]),
        ("bert", CONFIG, "layer_norm_eps", [0]),
        ("bert", CONFIG, "layer_norm_eps", 10**40),
        ("bert", CONFIG, "layer_norm_eps", float("nan")),
        ("bert", CONFIG, "model_type", {}),
        ("bert", CONFIG, "num_attention_heads", True),
        ("bert", "tokenizer_config.json", "model_input_names", 0.5),
        ("bert_cross_encoder", CONFIG, "sentence_transformers", 0.5),
        ("xlm_roberta", CONFIG, "pad_token_id", "<pad>"),
        ("xlm_roberta", CONFIG, "pad_token_id", -2),
        ("bert_mean_normalised", SENTENCE, "default_prompt_name", []),
        ("bert_mean_normalised", SENTENCE, "prompts", "query"),
        ("bert_mean_normalised", SENTENCE, "prompts", {"query": 1}),
        ("bert_mean_normalised", SENTENCE, "prompts", {"query": "\ud800"}),
        ("bert_mean_normalised", "sentence_bert_config.json", "max_seq_length", "long"),
        ("bert_mean_normalised", "1_Pooling/config.json", "pooling_mode", [[]]),
        ("distilbert_cls_dense", "2_Dense/config.json", "in_features", None),
        ("distilbert_cls_dense", "2_Dense/config.json", "out_features", 0.5),
    ],
)
@pytest.mark.parametrize("command", [checkpoint.describe, export_classifier])
def test_a_setting_of_the_wrong_type_is_named(tmp_path, command, variant, file, key, value):
    edit_json(write_checkpoint(tmp_path, VARIANTS[variant]) / file, **{key: value})

    with pytest.raises(InvalidModel, match=rf"\.json's {key} is .*Correct it"):
        command(tmp_path / "model.safetensors")


def test_null_stands_for_the_default(tmp_path):
    write_checkpoint(tmp_path, VARIANTS["xlm_roberta"])
    before = checkpoint.describe(tmp_path / "model.safetensors")
    nulls = dict.fromkeys(("architectures", "auto_map", "layer_norm_eps", "pad_token_id"))
    edit_json(tmp_path / CONFIG, **nulls)

    assert checkpoint.describe(tmp_path / "model.safetensors") == before


def test_a_listed_name_that_no_file_could_have_is_a_clear_error(tmp_path):
    write_checkpoint(tmp_path, VARIANTS["bert_bare"])
    write_json(tmp_path / "modules.json", [{"type": "Pooling", "path": "p" * 300}])

    with pytest.raises(IncompleteModel, match=r"which modules\.json lists"):
        checkpoint.describe(tmp_path / "model.safetensors")


def test_a_dense_layer_must_fit_the_pooling_before_it(tmp_path):
    write_checkpoint(tmp_path, VARIANTS["distilbert_cls_dense"])
    edit_json(tmp_path / "1_Pooling" / CONFIG, pooling_mode=["cls", "max"])

    with pytest.raises(InvalidModel, match=r"2_Dense takes \d+ values, but is given"):
        vectors(load(tmp_path, LoadOptions()), ["text"])
