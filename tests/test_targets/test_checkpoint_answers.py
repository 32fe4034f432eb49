"""Checkpoints give the answers that `tools.record_checkpoints` recorded from transformers."""

import json

import numpy as np
import pytest

from targets.executor import LoadOptions
from targets.families import load
from tests.support.checkpoints import answers, edit_json, real_model, relevance, vectors
from tools.checkpoint_settings import MODEL, SETTINGS
from tools.record_checkpoints import EVERY_NTH_DIMENSION, QUERIES, REAL_MODELS, RECORDING, TEXTS
from tools.tiny_checkpoints import LENGTH, VARIANTS, write_checkpoint

RECORDED = json.loads(RECORDING.read_text())


def assert_close(actual, expected, tolerance=1e-4):
    np.testing.assert_allclose(actual, expected, rtol=0, atol=tolerance)


@pytest.mark.parametrize("name", VARIANTS)
@pytest.mark.parametrize("delegate", ["xnnpack", "none"])
def test_tiny_checkpoint_matches_transformers(tmp_path, name, delegate):
    executor = load(write_checkpoint(tmp_path, VARIANTS[name]), LoadOptions(delegate=delegate))
    assert executor.delegate == delegate
    assert_close(answers(executor, VARIANTS[name].task), RECORDED[name])


@pytest.mark.parametrize("name", SETTINGS)
def test_setting_is_followed_as_transformers_follows_it(tmp_path, name):
    executor = load(write_checkpoint(tmp_path, SETTINGS[name]), LoadOptions(delegate="none"))
    assert_close(answers(executor, SETTINGS[name].task), RECORDED[name])


@pytest.mark.parametrize("name", ["mean_without_prompt", "prompt_merging_with_the_text"])
def test_named_prompt_gives_what_it_gives_as_the_default(tmp_path, name):
    edit_json(write_checkpoint(tmp_path, SETTINGS[name]) / MODEL, default_prompt_name=None)
    prompts = load(tmp_path, LoadOptions(delegate="none")).features.prompts
    assert list(prompts) == ["query"]
    embed, window = prompts["query"]
    assert_close([each.vector for each in embed(TEXTS)], RECORDED[name])
    texts = ["the" + " is" * count for count in range(LENGTH)]
    assert [each.truncated for each in embed(texts)] == [
        window.count(t) > window.room for t in texts
    ]


@pytest.mark.parametrize("name", ["truncate_dim", "include_prompt"])
def test_model_that_sentence_transformers_saved_gives_its_vectors(reference_data, name):
    folder = reference_data / "faults" / name
    expected = json.loads((folder / "expected.json").read_text())
    executor = load(folder / "model", LoadOptions())
    assert_close(vectors(executor, expected["texts"]), expected["embeddings"])


@pytest.mark.parametrize("name", REAL_MODELS)
def test_real_model_matches_transformers(tmp_path, name):
    task = REAL_MODELS[name]
    with real_model(name, RECORDED["revisions"][name]) as folder:
        executor = load(folder, LoadOptions(prepared_folder=tmp_path, num_threads=1))
        step = EVERY_NTH_DIMENSION if task == "embed" else 1
        assert_close(answers(executor, task)[:, ::step], RECORDED[name])


def test_real_onnx_export_matches_the_model_that_it_was_made_from():
    with real_model("Xenova/all-MiniLM-L6-v2") as folder:
        # The export's files do not have the original's limit.
        embeddings = vectors(load(folder, LoadOptions(max_tokens=256)), TEXTS)
    expected = RECORDED["sentence-transformers/all-MiniLM-L6-v2"]
    assert_close(embeddings[:, ::EVERY_NTH_DIMENSION], expected)


@pytest.mark.parametrize("name", ["bert", "roberta_other_poolings", "distilbert_cls_dense"])
def test_weight_cache_gives_the_same_answers(tmp_path, name):
    folder = write_checkpoint(tmp_path / "model", VARIANTS[name])
    options = LoadOptions(prepared_folder=tmp_path / "prepared", weight_cache=True)
    load(folder, options)
    prepared = {path: path.stat().st_mtime_ns for path in options.prepared_folder.rglob("*")}
    executor = load(folder, options)
    assert "weight cache serves" in " ".join(executor.notes)
    assert_close(answers(executor, VARIANTS[name].task), RECORDED[name])
    assert prepared == {p: p.stat().st_mtime_ns for p in options.prepared_folder.rglob("*")}


def test_real_model_in_int8_ranks_as_in_float(tmp_path):
    name = "cross-encoder/ms-marco-MiniLM-L6-v2"
    with real_model(name, RECORDED["revisions"][name]) as folder:
        executor = load(folder, LoadOptions(prepared_folder=tmp_path, precision="int8"))
        scores = relevance(executor, QUERIES[0], TEXTS)
    assert "int8 serves" in executor.notes[1]
    assert scores.argmax() == np.argmax(RECORDED[name][0])
    assert np.abs(scores - RECORDED[name][0]).mean() < 0.02 * np.abs(scores).max()
