"""`guide.load` with no daemon: what it takes, and what it survives."""

import asyncio
import multiprocessing
import os
import pickle
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import guide
from guide._local import shared_store
from tests.support.models import mark_of, model, zipped
from tools.tiny_models import bert_classifier

PYTHON = sys.executable
TEXT = "some text"
ANSWER = "import pickle, sys; print(pickle.load(sys.stdin.buffer).classify('some text'))"


@pytest.fixture(autouse=True)
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("GUIDE_HOME", str(tmp_path / "home"))
    return tmp_path / "home" / "cache"


@pytest.fixture
def no_worker(monkeypatch):
    """As where none can start. It also spares the tests that are about something else."""
    monkeypatch.setattr(sys, "executable", "/nonexistent/python")


@pytest.fixture
def write(tmp_path):
    def write(name, content):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content)
        return path

    return write


def entries(cache):
    return {lease.parent.name for lease in cache.glob("in-process/*/lease")}


def test_importing_guide_takes_only_the_standard_library():
    program = (
        "import sys; before = set(sys.modules); import guide; guide.load, guide.Model\n"
        "new = {name.partition('.')[0] for name in sys.modules.keys() - before}\n"
        "print(*new - sys.stdlib_module_names, *new & {'asyncio'})"
    )
    assert subprocess.check_output([PYTHON, "-c", program], text=True) == "guide\n"


def test_an_archive_is_unpacked_and_its_card_honoured(write, no_worker):
    card = b'labels = ["card:a", "card:b"]'
    path = write("spam.zip", zipped({"inner/model.tflite": model("own"), "inner/guide.toml": card}))
    assert mark_of(guide.load(path).classify(TEXT)) == "card"


def test_the_highest_good_version_loads_and_notes_say_why(write, no_worker):
    write("spam/9/model.tflite", model("nine"))
    write("spam/10.zip", zipped({"model.tflite": model("ten")}))
    write("spam/11/model.tflite", model("eleven")[:200])
    write("spam/12/model.tflite", model("twelve"))
    loaded = guide.load(write("spam/12.tflite", model("twin")).parent)
    assert (loaded.version, mark_of(loaded.classify(TEXT))) == ("10", "ten")
    assert "same number" in loaded.notes[0]
    assert "spam/11 cannot be loaded" in loaded.notes[2]


def test_a_failed_check_is_refused_and_leaves_nothing(write, cache):
    write("spam/model.tflite", model("own"))
    card = write("spam/guide.toml", b'[[check]]\ntext = "a"\nlabel = "other"')
    with pytest.raises(guide.ModelFileNotValid, match=r"check 1 in guide\.toml"):
        guide.load(card.parent)
    assert not entries(cache)


@pytest.mark.parametrize(
    ("content", "words"),
    [(b"", "is empty"), (b"<html>", "web page"), (b"PK\x03\x04", "cut short")],
)
def test_what_is_no_model_is_refused(write, no_worker, content, words):
    with pytest.raises(guide.ModelFileNotValid, match=words):
        guide.load(write("spam.tflite", content))


@pytest.mark.parametrize(
    ("path", "words"),
    [("nothing", "does not exist"), ("~no-such-user/x", "does not exist"), ("", "is empty")],
)
def test_a_missing_path_is_named(write, monkeypatch, path, words):
    monkeypatch.chdir(write("spam/model.tflite", model("own")).parent)
    with pytest.raises(guide.ModelFileNotAvailable, match=words):
        guide.load(path)


@pytest.mark.parametrize(
    ("option", "value"),
    [
        *(("num_threads", value) for value in (0, -2, True, 1.5)),
        *(("delegate", value) for value in (None, "xnnpak", "external", "gpu, xnnpak")),
        ("precision", "int4"),
    ],
)
def test_a_wrong_option_is_named(tmp_path, option, value):
    with pytest.raises(ValueError, match=f"^{option}: ") as caught:
        guide.load(tmp_path, **{option: value})
    assert "daemon" not in str(caught.value)


def test_options_may_be_numpy_integers_and_several_delegates(write, no_worker):
    path = write("spam.tflite", model("own"))
    loaded = guide.load(path, num_threads=np.int64(1), delegate="NNAPI, auto")
    assert mark_of(loaded.classify(TEXT)) == "own"


def test_a_model_that_crashes_its_runtime_spares_the_caller(write, monkeypatch, tmp_path):
    write("site/sitecustomize.py", b"import os; os.abort()")
    monkeypatch.setenv("PYTHONPATH", str(tmp_path / "site"))
    with pytest.raises(guide.ModelFileNotValid, match="crashed the runtime"):
        guide.load(write("spam.tflite", model("own")))


def test_it_outlives_its_source_and_the_cache(write, cache, no_worker, monkeypatch):
    monkeypatch.setattr(shared_store, "_LEAST_MAPPED_BYTES", 1)
    path = write("spam.tflite", model("first"))
    loaded = guide.load(path)
    before = loaded.classify(TEXT)
    path.write_bytes(model("second"))
    assert mark_of(guide.load(path).classify(TEXT)) == "second"
    assert loaded.classify(TEXT) == before
    shutil.rmtree(cache)
    assert pickle.loads(pickle.dumps(loaded, 2)).classify(TEXT) == before
    assert loaded.classify(TEXT) == before


def test_a_damaged_copy_in_the_cache_is_replaced(write, cache, no_worker):
    path = write("spam.tflite", model("own"))
    guide.load(path)
    (copy,) = cache.rglob("spam.tflite")
    copy.write_bytes(model("damaged"))
    assert mark_of(guide.load(path).classify(TEXT)) == "own"


def test_a_home_that_cannot_be_made_is_done_without(write, no_worker, monkeypatch):
    path = write("spam.tflite", model("own"))
    monkeypatch.setenv("GUIDE_HOME", str(path / "home"))
    assert mark_of(guide.load(path).classify(TEXT)) == "own"


def test_the_cache_is_bounded_but_keeps_what_is_in_use(write, cache, no_worker, monkeypatch):
    monkeypatch.setattr(shared_store, "_SPARE_BYTES", 0)
    held = guide.load(write("held.tflite", model("held")))
    guide.load(write("dropped.tflite", model("dropped")))
    latest = guide.load(write("latest.tflite", model("latest")))
    assert entries(cache) == {held.digest, latest.digest}


def test_what_one_model_prepared_holds_up_no_other(write, cache, no_worker, monkeypatch):
    monkeypatch.setattr(shared_store, "_SPARE_BYTES", 0)
    digest = guide.load(write("hostile.tflite", model("hostile"))).digest
    monkeypatch.chdir(cache / "in-process" / digest / "prepared")
    for _ in range(2500):
        os.mkdir("a")
        os.chdir("a")

    latest = guide.load(write("latest.tflite", model("latest")))
    assert entries(cache) == {latest.digest}
    assert not list((cache / "in-process/scratch").iterdir())


def test_threads_may_share_one_and_a_running_loop_is_no_obstacle(write):
    async def load():
        return guide.load(write("spam.tflite", bert_classifier()))

    loaded = asyncio.run(load())
    texts = ["the " * (index % 20) + str(index) for index in range(400)]
    expected = [loaded.classify(text) for text in texts]
    with ThreadPoolExecutor(8) as threads:
        assert list(threads.map(loaded.classify, texts)) == expected


def test_a_fork_answers_even_if_a_thread_was_in_a_call(write, no_worker):
    loaded = guide.load(write("spam.tflite", bert_classifier()), num_threads=2)
    expected, context = loaded.classify(TEXT), multiprocessing.get_context("fork")
    child = context.Process(target=lambda: sys.exit(loaded.classify(TEXT) != expected), daemon=True)
    with loaded._engine._lock:
        child.start()
    child.join()
    assert child.exitcode == 0
    assert loaded.classify(TEXT) == expected


def test_a_pickle_serves_many_processes_on_a_machine_without_the_file(write, tmp_path, no_worker):
    path = write("spam.tflite", bert_classifier())
    loaded = guide.load(path)
    path.unlink()
    sent, elsewhere = pickle.dumps(loaded), os.environ | {"GUIDE_HOME": str(tmp_path / "elsewhere")}
    assert len(sent) < len(bert_classifier()) + 1000

    def answer(_):
        command = [PYTHON, "-c", ANSWER]
        return subprocess.check_output(command, input=sent, env=elsewhere).decode().strip()

    with ThreadPoolExecutor(3) as threads:
        assert set(threads.map(answer, range(3))) == {str(loaded.classify(TEXT))}
    assert entries(tmp_path / "elsewhere" / "cache") == {loaded.digest}


def test_unpickling_again_loads_nothing_and_files_travel_out_of_band(write, no_worker):
    loaded, buffers = guide.load(write("spam.tflite", model("again"))), []
    sent = pickle.dumps(loaded, 5, buffer_callback=buffers.append)
    assert len(sent) < 1000
    assert pickle.loads(sent, buffers=buffers).classify(TEXT) == loaded.classify(TEXT)
    blank = [bytes(len(buffer.raw())) for buffer in buffers]  # Loading these would fail.
    assert pickle.loads(sent, buffers=blank).classify(TEXT) == loaded.classify(TEXT)


def test_a_damaged_pickle_is_refused(write, no_worker, cache):
    sent = pickle.dumps(guide.load(write("spam.tflite", model("sound"))))
    shutil.rmtree(cache)
    with pytest.raises(guide.ModelFileNotValid, match="damaged on the way"):
        pickle.loads(sent.replace(b"sound:a", b"sound:c")).classify(TEXT)
