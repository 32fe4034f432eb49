"""A setting that would change the answers and is not followed is refused by its name."""

import json
import shutil

import numpy as np
import onnx
import pytest
from safetensors.numpy import load_file

from targets.checkpoint.export import export_classifier
from targets.errors import IncompleteModel, InvalidModel
from targets.executor import LoadOptions
from targets.families import load
from tests.support.checkpoints import edit_json, vectors, write_onnx_export
from tools.checkpoint_settings import ENCODER, MODEL, SETTINGS
from tools.tiny_checkpoints import VARIANTS, write_checkpoint, write_json, write_safetensors

PLAIN = LoadOptions(delegate="none")
CONFIG, TOKENIZER = "config.json", "tokenizer_config.json"
POOLING, DENSE, NORMALIZE = (f"{name}/{CONFIG}" for name in ("1_Pooling", "2_Dense", "3_Normalize"))
FORWARD = {"method": "forward", "method_output_name": "last_hidden_state"}


def with_setting(folder, file, key, value, variant=VARIANTS["distilbert_cls_dense"]):
    path = write_checkpoint(folder, variant) / file
    write_json(path, (json.loads(path.read_text()) if path.exists() else {}) | {key: value})
    return folder


@pytest.mark.parametrize(
    ("file", "key", "value"),
    [
        (CONFIG, "is_causal", True),
        (CONFIG, "quantization_config", {"quant_method": "gptq"}),
        (CONFIG, "per_layer_config", {"1": {"activation": "relu"}}),
        (CONFIG, "transformers_weights", "other.safetensors"),
        (CONFIG, "tokenizer_class", "BertJapaneseTokenizer"),
        (TOKENIZER, "fast_tokenizer_files", ["tokenizer.5.json"]),
        (TOKENIZER, "truncation_side", "middle"),
        (MODEL, "model_type", "SparseEncoder"),
        (MODEL, "default_prompt_name", "passage"),
        (MODEL, "truncate_dim", 0),
        (ENCODER, "a_later_setting", 1),
        (ENCODER, "transformer_task", "fill-mask"),
        (ENCODER, "tokenizer_name_or_path", "owner/name"),
        (ENCODER, "model_args", {"variant": "ema"}),
        (ENCODER, "config_kwargs", {"n_layers": 1}),
        (ENCODER, "modality_config", {"text": FORWARD | {"method_output_name": "pooler_output"}}),
        (ENCODER, "modality_config", {"text": FORWARD, "message": FORWARD}),
        (POOLING, "pooling_mode_median_tokens", True),
        (DENSE, "activation_function", "torch.nn.modules.activation.Mish"),
        (DENSE, "activation_function", "mine.Identity"),
        (DENSE, "module_input_name", "token_embeddings"),
        (NORMALIZE, "module_input_name", "token_embeddings"),
        (NORMALIZE, "module_output_name", "unit_embedding"),
    ],
)
def test_setting_is_refused(tmp_path, file, key, value):
    with pytest.raises(InvalidModel, match=key):
        load(with_setting(tmp_path, file, key, value), PLAIN)


@pytest.mark.parametrize(
    "settings",
    [
        {"truncation": "only_second"},
        {"truncation": False},
        {"add_special_tokens": False},
        {"is_split_into_words": True},
        {"padding": "max_length", "padding_side": "left"},
    ],
)
def test_argument_for_the_tokenizer_is_refused(tmp_path, settings):
    with pytest.raises(InvalidModel, match=rf"processing_kwargs\.text\.{next(iter(settings))}"):
        load(with_setting(tmp_path, ENCODER, "processing_kwargs", {"text": settings}), PLAIN)


@pytest.mark.parametrize(
    ("file", "key", "value"),
    [(MODEL, "later", 1), (DENSE, "later", 1), (ENCODER, "processing_kwargs", {"later": 1})],
)
def test_key_that_sentence_transformers_passes_over_is_named_in_status(tmp_path, file, key, value):
    notes = load(with_setting(tmp_path, file, key, value), PLAIN).notes
    assert [note for note in notes if note.startswith(file) and "later is not a known" in note]


def test_cross_encoder_is_never_an_embedder(tmp_path):
    variant = SETTINGS["pooled_cross_encoder_with_prompt"]
    assert list(load(write_checkpoint(tmp_path, variant), PLAIN).capabilities) == ["rerank"]
    edit_json(tmp_path / DENSE, out_features=3)
    with pytest.raises(InvalidModel, match="one score"):
        load(tmp_path, PLAIN)
    (tmp_path / MODEL).unlink()
    with pytest.raises(IncompleteModel, match=MODEL):
        load(tmp_path, PLAIN)
    bare = with_setting(tmp_path / "a", MODEL, "model_type", "CrossEncoder", VARIANTS["bert_bare"])
    with pytest.raises(InvalidModel, match="scoring layers"):
        load(bare, PLAIN)


def test_adapter_beside_whole_weights_is_not_left_out(tmp_path):
    with pytest.raises(InvalidModel, match=r"adapter_config\.json"):
        load(with_setting(tmp_path, "adapter_config.json", "r", 8), PLAIN)


@pytest.mark.parametrize("routes", [["query"], ["query", "document"]])
def test_encoder_of_a_router_does_not_serve_by_itself(tmp_path, routes):
    for route in routes:
        write_checkpoint(tmp_path / f"{route}_0_Transformer", VARIANTS["bert_bare"])
    write_json(tmp_path / "modules.json", [{"type": "sentence_transformers.Router", "path": ""}])
    with pytest.raises(InvalidModel, match="lists Router"):
        load(tmp_path, PLAIN)


@pytest.mark.parametrize("name", [TOKENIZER, MODEL, ENCODER, "modules.json", NORMALIZE])
@pytest.mark.parametrize("make", [lambda p: p.symlink_to("gone"), lambda p: p.mkdir()])
def test_optional_file_that_cannot_be_read_is_not_taken_for_absent(tmp_path, name, make):
    path = write_checkpoint(tmp_path, VARIANTS["distilbert_cls_dense"]) / name
    path.parent.mkdir(exist_ok=True)
    path.unlink(missing_ok=True)
    make(path)
    with pytest.raises(InvalidModel, match=name.rpartition("/")[2]):
        load(tmp_path, PLAIN)


@pytest.mark.parametrize("name", ["side_from_the_file", "added_tokens_beside_the_file"])
def test_export_refuses_a_tokenizer_that_the_format_would_not_follow(tmp_path, name):
    with pytest.raises(InvalidModel, match="follow neither"):
        export_classifier(write_checkpoint(tmp_path, SETTINGS[name]) / "model.safetensors")


def test_export_of_another_architecture_is_not_sent_to_onnx(tmp_path):
    with pytest.raises(InvalidModel, match="Only a BERT or DistilBERT can be exported"):
        export_classifier(with_setting(tmp_path, CONFIG, "model_type", "t5") / "model.safetensors")


@pytest.mark.parametrize(("activation", "total"), [("Identity", 1), ("ReLU", 0)])
def test_cross_encoder_of_several_labels_keeps_an_activation_of_its_choice(
    tmp_path, activation, total
):
    with_setting(tmp_path, MODEL, "activation_fn", f"torch.nn.{activation}", VARIANTS["bert"])
    weights = load_file(tmp_path / "model.safetensors")
    write_safetensors(
        tmp_path / "model.safetensors", weights | {"classifier.bias": np.full(3, -99)}
    )
    (result,) = load(tmp_path, PLAIN).capabilities["classify"](["good"])
    assert result.scores.sum() == pytest.approx(total)


def test_embedders_export_with_an_unknown_vector_is_no_classifier(tmp_path):
    path = write_onnx_export(tmp_path) / "onnx/model.onnx"
    model = onnx.load(path)
    model.graph.node[-1].output[0] = model.graph.output[0].name = "vector"
    onnx.save(model, path)
    (write_checkpoint(tmp_path, VARIANTS["bert_mean_normalised"]) / "model.safetensors").unlink()
    assert list(load(tmp_path, PLAIN).capabilities) == ["run"]


def test_onnx_export_follows_the_modules_above_it_without_their_weights(tmp_path):
    folder = write_onnx_export(tmp_path, "last_hidden_state")
    write_checkpoint(folder, SETTINGS["mean_without_prompt"])
    (folder / "model.safetensors").unlink()
    shutil.copy(folder / "vocab.txt", folder / "onnx")
    assert vectors(load(folder, PLAIN), ["good"]).shape == (1, 3)
