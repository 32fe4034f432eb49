"""A head beats the nearest centroid, its scores mean what they say, and its file is checked."""

import io
import json
import zipfile

import numpy as np
import pytest
from safetensors.numpy import save

from targets import authoring, families
from targets.errors import IncompleteModel, InvalidInput, InvalidModel
from targets.executor import LoadOptions
from targets.trained import EMBEDDER, HEAD
from targets.trained.fitting import fit
from targets.trained.head import Head, read_head, unit
from targets.trained.learning import learn
from tests.support.checkpoints import write_onnx_export
from tests.support.embedders import word_model
from tools.measure_heads import calibration_error
from tools.tiny_checkpoints import VARIANTS, WIDTH, write_checkpoint

LABELS = ["a", "b", "c", "d"]


def cloud(seed, truth, noise=1.0):
    """Each label moves a vector its own way. Some directions are noisier, as in real embeddings."""
    centres = np.random.default_rng(0).normal(size=(truth.shape[1], 32)) / 2
    scatter = np.random.default_rng(seed).normal(size=(len(truth), 32)) * np.geomspace(3, 0.5, 32)
    return (1 + truth @ centres + noise * scatter).astype(np.float32)


def one_each(*sizes):
    return np.eye(len(sizes), dtype=bool).repeat(sizes, axis=0)


def scores_of(train, truth, test, independent=False):
    names = np.random.default_rng(9).normal(size=(truth.shape[1], 32)).astype(np.float32)
    head = fit(train, truth, LABELS[: truth.shape[1]], names, independent=independent).head
    return np.array([head.scores(vector) for vector in test])


@pytest.mark.parametrize("size", [10, 50])
def test_it_beats_the_nearest_centroid_and_is_calibrated(size):
    truth, right = one_each(*[size] * 4), one_each(*[500] * 4)
    test, leads, errors = cloud(99, right), [], []
    for seed in range(1, 6):
        train = cloud(seed, truth)
        scores = scores_of(train, truth, test)
        is_right = scores.argmax(1) == right.argmax(1)
        centroid = (test @ unit(truth.T @ unit(train)).T).argmax(1) == right.argmax(1)
        leads.append(is_right.mean() - centroid.mean())
        errors.append(calibration_error(scores.max(1), is_right))
    assert np.mean(leads) > 0
    assert np.mean(errors) < 0.1


@pytest.mark.parametrize("sizes", [(1, 1), (1, 1, 1, 1), (60, 1, 5), (2, 2), (3000, 30)])
@pytest.mark.parametrize("independent", [False, True])
def test_any_number_of_examples_is_learned(sizes, independent):
    truth = one_each(*sizes)
    train = cloud(1, truth, noise=0.05)
    assert (scores_of(train, truth, train, independent).argmax(1) == truth.argmax(1)).all()


def test_independent_scores_give_a_text_any_number_of_labels():
    truth, right = (np.random.default_rng(n).random((n, 3)) < (0.5, 0.3, 0.1) for n in (300, 2000))
    scores = scores_of(cloud(1, truth, 0.5), truth, cloud(2, right, 0.5), independent=True)
    assert ((scores >= 0.5) == right).all(axis=1).mean() > 0.9
    assert calibration_error(scores.ravel(), right.ravel()) < 0.03


def test_texts_that_cannot_be_told_apart_get_their_labels_shares():
    same = np.ones((40, 32), np.float32)
    assert scores_of(same, one_each(30, 10), same[:1])[0] == pytest.approx([0.7, 0.3], abs=0.05)


def test_copies_of_a_text_do_not_flatter_the_held_out_figure():
    def embed(texts, names):
        random = np.random.default_rng(0)
        return [random.normal(size=(len(each), 64)).astype(np.float32) for each in (texts, names)]

    examples = [(f"text {n}", ["ab"[n % 2]]) for n in range(60)] * 5
    held_out = learn(examples, embed, 0, independent=False).held_out
    assert len(held_out) == 300
    assert np.mean([scores[label] > 0.5 for (label,), scores in held_out]) < 0.7


def test_a_label_that_every_text_has_is_refused_before_any_embedding():
    with pytest.raises(InvalidInput, match="Every text has the label 'a'"):
        learn([("x", ["a"]), ("y", ["b"]), ("y", ["a"])], None, 0, independent=True)


def trained_on(embedder, folder, width=WIDTH, max_tokens=None):
    head = Head(["x", "y"], np.eye(2, width, dtype=np.float32), np.zeros(2, np.float32), False)
    authoring.pack_head(head, embedder, max_tokens, archive := io.BytesIO())
    zipfile.ZipFile(archive).extractall(folder)
    return folder


@pytest.fixture
def embedder(tmp_path):
    return write_checkpoint(tmp_path / "embedder", VARIANTS["bert_mean_normalised"])


def test_no_part_of_a_folder_serves_until_all_has_arrived(embedder, tmp_path):
    folder = trained_on(embedder, tmp_path / "trained")
    for path in [path for path in folder.rglob("*") if path.is_file()]:
        path.rename(tmp_path / "away")
        with pytest.raises(IncompleteModel, match=rf"waiting for .*{path.name}"):
            families.load(folder, LoadOptions())
        (tmp_path / "away").rename(path)
    assert {"classify", "embed"} <= set(families.load(folder, LoadOptions()).capabilities)


@pytest.mark.parametrize("name", ["sentence_bert_config.json", "added_tokens.json"])
def test_another_embedder_is_refused(embedder, tmp_path, name):
    folder = trained_on(embedder, tmp_path / "trained")
    (folder / EMBEDDER / name).write_text("{}")
    with pytest.raises(InvalidModel, match=f"{name} is not a file that it was trained on"):
        families.load(folder, LoadOptions())


def test_a_head_of_another_width_is_refused(embedder, tmp_path):
    with pytest.raises(InvalidModel, match=f"takes 5 numbers, but its embedder gives {WIDTH}"):
        families.load(trained_on(embedder, tmp_path / "trained", width=5), LoadOptions())


def test_a_release_that_knows_no_heads_serves_nothing(embedder, tmp_path, monkeypatch):
    folder = trained_on(embedder, tmp_path / "trained")
    monkeypatch.setattr(families, "FAMILIES", families.FAMILIES[1:])
    with pytest.raises(InvalidModel, match=r"config\.json"):
        families.load(folder, LoadOptions())


def test_training_on_a_trained_model_replaces_its_head_and_keeps_its_length(embedder, tmp_path):
    (embedder / "pytorch_model.bin").write_bytes(b"the same weights")
    second = trained_on(trained_on(embedder, tmp_path / "1", max_tokens=16), tmp_path / "2")
    assert [
        path.name for path in second.rglob("*") if path.suffix == ".bin" or path.name == HEAD
    ] == [HEAD]
    executor = families.load(second, LoadOptions(labels=["no", "yes"]))
    short, long = executor.capabilities["classify"](["a", "the film is good and bad " * 2])
    assert (short.truncated, long.truncated, long.labels) == (False, True, ("no", "yes"))


@pytest.mark.parametrize("family", ["ONNX", "TFLite"])
def test_other_families_take_a_head_too(embedder, tmp_path, family):
    if family == "ONNX":
        (embedder / "model.safetensors").unlink()
        write_onnx_export(embedder, "last_hidden_state")
    else:
        (embedder := tmp_path / "tflite").mkdir()
        (embedder / "model.tflite").write_bytes(word_model())
    (own,) = families.load(embedder, LoadOptions(task="embed")).capabilities["embed"](["good"])
    folder = trained_on(embedder, tmp_path / "trained", width=len(own.vector))
    (result,) = families.load(folder, LoadOptions()).capabilities["classify"](["good"])
    powers = np.exp(unit(own.vector)[:2])
    assert result.scores == pytest.approx(powers / powers.sum())


# Format 1, which every later release must read.
SETTINGS = {"format": 1, "labels": ["x"], "scores": "sigmoid", "max_tokens": None, "files": {}}
TENSORS = {"weight": np.array([[1, 0]], np.float32), "bias": np.array([-0.6], np.float32)}


def head_file(folder, settings=(), tensors=()):
    metadata = {"guide": json.dumps(SETTINGS | dict(settings))}
    (folder / HEAD).write_bytes(save(TENSORS | dict(tensors), metadata))
    return folder / HEAD


def test_the_first_format_is_read(tmp_path):
    scores = read_head(head_file(tmp_path)).scores(np.array([3, 4], np.float32))
    assert scores == pytest.approx([0.5])


@pytest.mark.parametrize(
    ("settings", "tensors", "words"),
    [
        ({"format": 2}, {}, "a later release"),
        ({"scores": "tanh"}, {}, "settings"),
        ({"prompt": "query: "}, {}, "settings"),
        ({"labels": [1]}, {}, "settings"),
        ({"max_tokens": 0}, {}, "settings"),
        ({"labels": ["x", "y"]}, {}, "sizes"),
        ({}, {"weight": np.ones(1, np.float32)}, "sizes"),
        ({}, {"bias": np.ones(1)}, "float32"),
        ({}, {"bias": np.full(1, np.nan, np.float32)}, "finite"),
    ],
)
def test_a_file_that_is_no_sound_head_is_refused(tmp_path, settings, tensors, words):
    with pytest.raises(InvalidModel, match=words):
        read_head(head_file(tmp_path, settings, tensors))
