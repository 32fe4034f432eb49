"""What a loaded checkpoint does for a call: how much it reads, and from where."""

import shutil

import numpy as np
import pytest

from targets.checkpoint.encoder import Checkpoint
from targets.errors import InvalidModel
from targets.executor import LoadOptions
from targets.families import load
from targets.held_file import FileChanged
from tests.support.checkpoints import answers, vectors, write_onnx_export
from tools import tiny_models
from tools.checkpoint_settings import SETTINGS
from tools.tiny_checkpoints import LENGTH, VARIANTS, write_checkpoint


def test_query_is_tokenised_once_though_other_calls_come_between_its_slices(tmp_path):
    folder = write_checkpoint(tmp_path, VARIANTS["bert_cross_encoder"])
    tokenizer = Checkpoint(folder / "model.safetensors").setup.tokenizer
    encode, read = tokenizer.definition.encode, []
    tokenizer.definition.encode = lambda text, **how: read.append(text) or encode(text, **how)
    queries = ["good film " * 999, "bad cafe " * 999]

    slices = [tokenizer.encode_pairs(query, ["the", "and"]) for query in queries * 3]

    assert [read.count(query) for query in queries] == [1, 1]
    assert slices[0] == slices[4] != slices[5]


@pytest.mark.parametrize(
    ("query", "text", "kept"),
    [(60, 70, 22), (70, 60, 23), (60, 60, 22), (5, 70, 5), (70, 5, 40), (24, 23, 23), (9, 9, 9)],
)
def test_pair_loses_tokens_from_its_longer_text_first(tmp_path, query, text, kept):
    folder = write_checkpoint(tmp_path, VARIANTS["bert_cross_encoder"])
    tokenizer = Checkpoint(folder / "model.safetensors").setup.tokenizer
    (pair,) = tokenizer.encode_pairs("good " * query, ["bad " * text])
    assert (pair.segments.count(0) - 2, len(pair.ids)) == (kept, min(query + text + 3, LENGTH))


@pytest.mark.parametrize("form", ["exact", "int8", "onnx"])
def test_answers_outlast_every_file(tmp_path, form):
    if form == "onnx":
        folder, task = write_onnx_export(tmp_path / "model"), "classify"
    else:
        folder, task = (
            write_checkpoint(tmp_path / "model", SETTINGS["pooled_cross_encoder"]),
            "rerank",
        )
    precision = "int8" if form == "int8" else "exact"
    options = LoadOptions(prepared_folder=tmp_path / "prepared", precision=precision)
    expected, executor = answers(load(folder, options), task), load(folder, options)
    shutil.rmtree(tmp_path)
    assert (answers(executor, task) == expected).all()


def test_weights_that_are_written_over_give_no_answer(tmp_path):
    classify = load(write_checkpoint(tmp_path, VARIANTS["bert"]), LoadOptions()).capabilities
    (tmp_path / "model.safetensors").write_bytes(bytes(1 << 16))
    with pytest.raises(FileChanged):
        classify["classify"](["good"])


def test_export_says_that_its_length_is_a_guess_until_max_tokens_sets_it(tmp_path):
    write_onnx_export(tmp_path, "last_hidden_state")
    guessed, told = (load(tmp_path, LoadOptions(max_tokens=most)) for most in (None, 8))
    assert "set max_tokens in guide.toml" in " ".join(guessed.notes)
    assert "max_tokens" not in " ".join(told.notes)
    long, cut = "bad " * 6 + "good " * 9, "bad " * 6
    assert (vectors(told, [long]) == vectors(guessed, [cut])).all()


def test_max_tokens_may_pass_the_models_own_length(tmp_path):
    write_checkpoint(tmp_path, VARIANTS["bert_cased_multi_label"])
    own, longer = (load(tmp_path, LoadOptions(max_tokens=most)) for most in (None, 30))
    results = [each.capabilities["classify"](["good " * 28])[0] for each in (own, longer)]
    assert [result.truncated for result in results] == [True, False]
    assert not np.allclose(results[0].scores, results[1].scores)


@pytest.mark.parametrize(("most", "cause"), [(LENGTH + 1, "at most 48"), (2, "no room")])
def test_max_tokens_must_fit_the_model(tmp_path, most, cause):
    with pytest.raises(InvalidModel, match=cause):
        load(write_checkpoint(tmp_path, VARIANTS["bert"]), LoadOptions(max_tokens=most))


def test_model_that_cannot_follow_max_tokens_refuses_it(tmp_path):
    (tmp_path / "tflite").mkdir()
    (tmp_path / "tflite/model.tflite").write_bytes(tiny_models.bert_classifier())
    for folder in (tmp_path / "tflite", write_onnx_export(tmp_path / "run", "token_logits")):
        with pytest.raises(InvalidModel, match="sets max_tokens, which applies only"):
            load(folder, LoadOptions(max_tokens=8))
