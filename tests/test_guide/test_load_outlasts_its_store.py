"""`guide.load` gives the same answers, whatever happens to its copy in the cache."""

import gzip
import multiprocessing
import pickle
import shutil
import sys
from pathlib import Path

import numpy as np
import pytest

import guide
from guide._local import engine, shared_store
from guide._paths import BUILT_IN_MODELS
from targets.topics.protos.topics_pb2 import OverrideList
from tests.support.file_damage import DAMAGES, cut, delete
from tests.support.onnx_graphs import product
from tests.support.paddle_programs import operator, write_program
from tools.tiny_checkpoints import VARIANTS, write_checkpoint
from tools.tiny_models import bert_classifier, word_vector_classifier

WEIGHT = np.arange(1 << 18, dtype=np.float32).reshape(2, -1)
X = np.float32([[1, 2]])


@pytest.fixture(autouse=True)
def store(tmp_path, monkeypatch):
    monkeypatch.setenv("GUIDE_HOME", str(tmp_path / "home"))
    monkeypatch.setattr(sys, "executable", "/nonexistent/python")  # No trial in a worker.
    monkeypatch.setattr(shared_store, "_LEAST_MAPPED_BYTES", 1)
    monkeypatch.setattr(engine, "_unpickled", {})
    return tmp_path / "home" / "cache" / "in-process"


@pytest.fixture
def source(tmp_path):
    (tmp_path / "source").mkdir()
    return tmp_path / "source"


def topics(folder):
    overrides = OverrideList(entries=[{"host": b"news com", "topics": {"ids": [7]}}])
    (folder / "model.tflite").write_bytes(word_vector_classifier(("1", "2")))
    (folder / "override_list.pb.gz").write_bytes(gzip.compress(overrides.SerializeToString()))
    (folder / "taxonomy.md").write_text("| 7 | /News |")
    return lambda model: model.get_topics(["news.com", "good.org"])


def bert(folder):
    (folder / "model.tflite").write_bytes(bert_classifier())
    inputs = [np.full((1, 32), value, np.int32) for value in (5, 0, 1)]
    return lambda model: (
        [each.tolist() for each in model.run(inputs).outputs.values()],
        model.classify_batch(["the " * count for count in (1, 12, 40)]),
    )


def memory_image(folder):
    shutil.copy(BUILT_IN_MODELS / "language.model", folder)
    return lambda model: model.classify("Bonjour tout le monde, comment ça va ?")


def onnx(folder):
    (folder / "model.onnx").write_bytes(product(WEIGHT, location="w.bin"))
    (folder / "w.bin").write_bytes(WEIGHT.tobytes())
    return lambda model: model.run(X).outputs["y"].tobytes()


def paddle(folder):
    adding = operator("elementwise_add", {"X": "x", "Y": "w"}, {"Out": "y"})
    write_program(folder, [adding], {"w": np.float32([3])}, feeds={"x": (-1, 2)})
    return lambda model: model.run(X).outputs["y"].tolist()


def checkpoint(folder):
    write_checkpoint(folder, VARIANTS["bert_mean_normalised"])
    return lambda model: model.embed(["good news"])


WRITERS = [topics, bert, memory_image, onnx, paddle, checkpoint]


def files_in(store):
    return [path for path in store.glob("*/*/**/*") if path.is_file()]


def in_a_fork(check):
    """A cut map would end the process."""
    child = multiprocessing.get_context("fork").Process(target=lambda: sys.exit(not check()))
    child.start()
    child.join()
    return child.exitcode == 0


@pytest.mark.parametrize("damage", DAMAGES)
@pytest.mark.parametrize("write", WRITERS)
def test_a_first_call_after_damage_is_answered_as_before_it(source, store, write, damage):
    ask = write(source)
    expected, loaded = ask(guide.load(source)), guide.load(source)

    for file in files_in(store):
        damage(file)

    assert ask(loaded) == expected


@pytest.mark.parametrize("write", WRITERS)
def test_a_loaded_model_needs_neither_its_source_nor_a_new_copy(source, store, write):
    ask = write(source)
    expected, loaded = ask(guide.load(source)), guide.load(source)

    shutil.rmtree(source)
    shutil.rmtree(store)

    assert ask(loaded) == expected
    assert not store.exists()


@pytest.mark.parametrize("damage", DAMAGES)
@pytest.mark.parametrize("copy", [lambda model: model, lambda m: pickle.loads(pickle.dumps(m))])
def test_a_fork_or_a_pickle_misses_no_optional_file(source, store, damage, copy):
    ask = topics(source)
    loaded = guide.load(source)
    expected = ask(loaded)
    assert expected.sources == ["override", "model"]

    damage(next(store.rglob("override_list.pb.gz")))

    assert in_a_fork(lambda: ask(copy(loaded)) == expected)


def test_a_file_that_vanishes_during_the_load_is_put_back(source, store, monkeypatch):
    ask, load, victims = topics(source), engine.load, ["override_list.pb.gz"]

    def load_without_a_file(**arguments):
        if victims:
            delete(Path(arguments["folder"], victims.pop()))
        return load(**arguments)

    monkeypatch.setattr(engine, "load", load_without_a_file)

    assert ask(guide.load(source)).names[0] == ["/News"]


def test_with_no_sound_copy_left_it_says_so(source, store):
    ask = memory_image(source)
    loaded = guide.load(source)
    shutil.rmtree(source)
    cut(next(store.rglob("language.model")))

    for use in (ask, pickle.dumps):
        with pytest.raises(guide.ModelFileNotValid, match=r"damaged in the cache\. Load it again"):
            use(loaded)


def test_a_damaged_pickle_does_not_spoil_a_sound_one(source, store):
    ask = topics(source)
    sent = pickle.dumps(guide.load(source))
    shutil.rmtree(store)
    with pytest.raises(guide.ModelFileNotValid, match="damaged on the way"):
        ask(pickle.loads(sent.replace(b"/News", b"/Mews")))

    assert ask(pickle.loads(sent)).names[0] == ["/News"]


def test_an_entry_that_cannot_be_used_is_done_without(source, store):
    ask = topics(source)
    loaded = guide.load(source)
    lease = store / loaded.digest / "lease"
    lease.unlink()
    lease.mkdir()

    assert ask(guide.load(source)) == ask(loaded)


def test_where_nothing_can_be_prepared_the_model_runs_as_delivered(source, store):
    ask = paddle(source)
    expected = ask(guide.load(source))
    (prepared,) = store.glob("*/prepared/paddle-*")
    shutil.rmtree(prepared)
    prepared.touch()  # It is in the way.

    loaded = guide.load(source)

    assert ask(loaded) == expected
    assert "Nothing could be prepared" in loaded.notes[0]
