"""Static embedders, against the libraries that saved them: see tools/record_static.py."""

import json
import shutil

import numpy as np
import pytest
from safetensors.numpy import load_file, save_file

from targets import families, inspection
from targets.errors import IncompleteModel, InvalidModel
from targets.executor import LoadOptions
from targets.held_file import FileChanged
from tests.support.checkpoints import edit_json
from tools.fuzz.harness import write_files
from tools.record_static import TEXTS, recorded

MODELS = sorted({key.partition("/")[0] for key in recorded("")})
SENTENCE_SETTINGS = "config_sentence_transformers.json"


def write(folder, name):
    write_files(folder, {path: data.tobytes() for path, data in recorded(f"{name}/files/").items()})
    return folder


def load(folder, **options):
    return families.load(folder, LoadOptions(**options))


def assert_recorded(embed, name, prompt=""):
    expected = recorded(f"{name}/answers/")[prompt].astype(np.float32)
    actual = np.array([each.vector for each in embed(TEXTS)])
    np.testing.assert_allclose(actual, expected, rtol=1e-5, atol=1e-5, strict=True)


def move_table_down(folder):
    """As sentence-transformers 3 and 4 saved it."""
    (folder / "0_StaticEmbedding").mkdir()
    for name in ("model.safetensors", "tokenizer.json"):
        (folder / name).rename(folder / "0_StaticEmbedding" / name)
    modules = json.loads((folder / "modules.json").read_text())
    modules[0]["path"] = "0_StaticEmbedding"
    (folder / "modules.json").write_text(json.dumps(modules))


@pytest.mark.parametrize("name", MODELS)
def test_agrees_with_the_library_that_saved_it(name, tmp_path):
    executor = load(write(tmp_path, name))
    assert_recorded(executor.capabilities["embed"], name)
    if name.startswith("sentence"):
        assert_recorded(executor.features.prompts["query"].embed, name, "query")


@pytest.mark.parametrize("name", ["model2vec-short", "sentence-cut-left", "sentence-cut-right"])
def test_a_text_is_cut_just_when_it_overflows_the_window(name, tmp_path):
    executor = load(write(tmp_path, name))
    window, texts = executor.features.window, [*TEXTS, *("is " * n for n in range(1, 15))]
    cuts = [each.truncated for each in executor.capabilities["embed"](texts)]
    assert cuts == [window.count(text) > window.room for text in texts]
    assert set(cuts) == {True, False}


def test_max_tokens_replaces_the_models_own_length(tmp_path):
    executor = load(write(tmp_path, "model2vec-plain"), max_tokens=12)
    edit_json(tmp_path / "config.json", normalize=True)
    assert executor.features.window.length == 12
    assert_recorded(load(tmp_path, max_tokens=12).capabilities["embed"], "model2vec-short")


@pytest.mark.parametrize("name", ["model2vec-clustered", "sentence-layers"])
def test_a_repository_serves_from_what_is_fetched_which_is_no_export(name, tmp_path):
    repository, fetched = write(tmp_path / "repository", name), tmp_path / "fetched"
    if name.startswith("sentence"):
        move_table_down(repository)
    write_files(repository, {"onnx/model.onnx": b"\x08\x09"})
    names = {str(path.relative_to(repository)) for path in repository.rglob("*.*")}

    def fetch(name):
        write_files(fetched, {name: (repository / name).read_bytes()})
        return fetched / name

    families.fetch_needed(names, fetch)
    assert not (fetched / "onnx").exists()
    assert families.essential_files(fetched) <= names
    for folder in (repository, fetched):
        assert_recorded(load(folder).capabilities["embed"], name)


def test_it_outlasts_its_folder_but_not_a_write_to_its_table(tmp_path):
    folder = write(tmp_path / "model", "model2vec-plain")
    embed = load(folder).capabilities["embed"]
    with (folder / "model.safetensors").open("r+b") as table:
        shutil.rmtree(folder)
        assert_recorded(embed, "model2vec-plain")
        table.truncate(8)
    with pytest.raises(FileChanged):
        embed(TEXTS)


@pytest.mark.parametrize(
    ("name", "missing"),
    [
        ("model2vec-plain", "config.json"),
        ("model2vec-plain", "tokenizer.json"),
        ("model2vec-plain", "model.safetensors"),
        ("sentence-layers", "modules.json"),
        ("sentence-layers", "1_Dense/model.safetensors"),
    ],
)
def test_a_half_copied_folder_waits(name, missing, tmp_path):
    (write(tmp_path, name) / missing).unlink()
    with pytest.raises(IncompleteModel, match=missing):
        load(tmp_path)


@pytest.mark.parametrize(
    ("tensor", "change", "cause"),
    [
        ("mapping", lambda mapping: mapping - 1, "rows that its table lacks"),
        ("weights", lambda weights: weights[:-1], "tokenizer that belongs"),
        ("embeddings", np.ravel, "with 2 dimensions"),
    ],
)
def test_tensors_that_do_not_fit_are_refused(tensor, change, cause, tmp_path):
    path = write(tmp_path, "model2vec-clustered") / "model.safetensors"
    tensors = {name: values.copy() for name, values in load_file(path).items()}
    save_file(tensors | {tensor: change(tensors[tensor])}, path)
    with pytest.raises(InvalidModel, match=cause):
        load(tmp_path)


@pytest.mark.parametrize(
    ("file", "content", "named"),
    [
        (SENTENCE_SETTINGS, {"truncate_dim": 4}, "truncate_dim"),
        (SENTENCE_SETTINGS, {"default_prompt_name": "query"}, "default_prompt_name"),
        ("modules.json", [{"type": "sentence_transformers.models.Dense", "path": "1"}], "Dense"),
    ],
)
def test_what_model2vec_would_leave_out_is_refused(file, content, named, tmp_path):
    (write(tmp_path, "model2vec-plain") / file).write_text(json.dumps(content))
    with pytest.raises(InvalidModel, match=named):
        load(tmp_path)


def test_the_description_gives_the_width_of_the_answer(tmp_path):
    description = inspection.describe(write(tmp_path, "sentence-layers"))
    assert (description["format"], description["dimensions"]) == ("static embeddings", 8)


def test_the_daemon_gives_it_all_that_embedders_have(shared_daemon, tmp_path):
    client, name = shared_daemon.client, "sentence-cut-right"
    client.add("static", write(tmp_path, name))
    expected = recorded(f"{name}/answers/")["query"]
    result = client.embed("static", TEXTS, prompt_name="query", dimensions=4)
    np.testing.assert_allclose(result.embeddings, expected[:, :4], atol=1e-5)
    passages = [
        TEXTS[-1][each.start : each.end] for each in client.split("static", TEXTS[-1]).passages
    ]
    assert len(passages) > 50
    assert client.embed("static", passages).truncated == []
    ranked = client.classify("static", "good good", labels=["bad", "good"], template="{}")
    assert ranked.categories[0].label == "good"
