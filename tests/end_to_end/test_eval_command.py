import json
import zipfile

import numpy as np
import pytest

from targets.tflite.edit.builder import GraphBuilder
from tests.support.terminal import shown_on_terminal
from tools.tiny_models import keyword_classifier

OLD = keyword_classifier({"pos": ["good"], "neg": ["bad"]})
NEW = keyword_classifier({"pos": ["good"], "neg": ["bad", "awful"]})


@pytest.fixture(scope="module")
def daemon(shared_daemon):
    shared_daemon.drop("mood", {"1/model.tflite": OLD, "2/model.tflite": NEW})
    shared_daemon.wait_until("mood", lambda target: target.version == "2")
    return shared_daemon


@pytest.fixture
def data(tmp_path):
    """The old model takes `awful` for pos, and both get the last row wrong."""
    path = tmp_path / "data.csv"
    path.write_text("text,label\n" + "good,POS\nbad,neg\nawful,neg\n" * 6 + "good,neg\nbad,POS\n")
    return path


@pytest.fixture
def new_file(tmp_path):
    (path := tmp_path / "new.tflite").write_bytes(NEW)
    return path


def report(daemon, *arguments):
    result = daemon.guide("eval", *arguments, "--json")
    assert result.returncode == 0, result.stderr
    return json.loads(result.stdout)


def test_a_version_that_never_served_is_compared_and_nothing_changes(daemon, data):
    def state():
        files = [*daemon.models.rglob("*"), *daemon.paths.cache.glob("*/snapshots/*")]
        return daemon.status("mood"), sorted(files)

    before = state()
    found = report(daemon, "mood", data, "--against", "@1")
    assert (found["version"], found["digest"]) == ("2", before[0].digest)
    assert (found["accuracy"], found["top_k"]) == (0.9, {"1": 0.9, "2": 1.0})
    assert found["labels"]["pos"]["recall"] == 6 / 7
    assert 0 < found["latency_ms"]["p50"] <= found["latency_ms"]["p99"]
    assert (found["against"]["version"], found["against"]["accuracy"]) == ("1", 0.6)
    assert found["against"]["confusions"][0] == {"label": "neg", "predicted": "pos", "count": 7}
    assert found["comparison"]["p_value"] == 2 / 64
    assert state() == before


def test_a_replaced_version_comes_from_its_snapshot(daemon, data):
    daemon.drop("tone.tflite", OLD)
    old = daemon.wait_until("tone", lambda target: target.version).version
    daemon.drop("tone.tflite", NEW)
    daemon.wait_until("tone", lambda target: target.version != old)
    assert report(daemon, f"tone@{old}", data)["accuracy"] == 0.6


def test_a_path_needs_no_daemon_and_delegates_go_side_by_side(home, data, new_file):
    found = report(home, f"{new_file},delegate=xnnpack", data, "--against", "delegate=none")
    assert (found["delegate"], found["against"]["delegate"]) == ("xnnpack", "none")
    assert found["accuracy"] == found["against"]["accuracy"] == 0.9
    assert not home.paths.socket.exists()


def test_the_report_says_which_is_better(daemon, data, new_file):
    lines = daemon.guide("eval", "mood@1", data, "--against", new_file).stdout.splitlines()
    assert "Accuracy\t60.00%\t90.00%" in lines
    assert "neg\t13\t85.71%\t92.31%\t46.15%\t92.31%" in lines
    assert lines[-1].startswith(f"B ({new_file}) is better. Only A gets 0 right, and only B 6")


def test_a_terminal_gets_progress_and_tables(daemon, data):
    shown = shown_on_terminal(daemon, "eval", "mood", data)
    assert all(part in shown for part in ("Evaluating", "90.00%", "Recall", "Mistaken for"))


def test_labels_of_another_kind_are_refused_until_renamed(daemon, data):
    data.write_text("text,label\ngood,1\nbad,0\n")
    result = daemon.guide("eval", "mood", data)
    assert (result.stdout, result.returncode) == ("", 1)
    assert "It answers neg, pos" in result.stderr
    assert report(daemon, "mood", data, "--rename", "1=pos", "--rename", "0=neg")["accuracy"] == 1


def test_a_folder_of_tensors_counts_a_misfit_as_wrong(home, tmp_path):
    build = GraphBuilder()
    graph = build.finish(build.softmax(build.input("x", (1, 3), dtype="f4")))
    (model := tmp_path / "model.tflite").write_bytes(graph.serialise())
    (folder := tmp_path / "inputs").mkdir()
    arrays = {"a.npy": [[9, 1, 0]], "b.NPY": [[0, 1, 9]], "c.npy": [[1, 9, 0]], "d.npy": [[1, 2]]}
    for name, values in arrays.items():
        with (folder / name).open("wb") as file:
            np.save(file, np.float32(values))
    (folder / "labels.txt").write_text("cat\nfox\ncat\ndog\n")
    (classes := folder / "classes.txt").write_text("cat\ndog\nfox\n")

    result = home.guide("eval", model, folder, "--classes", classes, "--json")
    found = json.loads(result.stdout)
    assert (found["top_k"], found["failed"]) == ({"1": 0.5, "2": 0.75, "3": 0.75}, 1)
    assert "[1, 3]" in result.stderr
    assert result.returncode == 1


@pytest.mark.parametrize(
    ("model", "status", "cause"),
    [
        ("moood", 1, "Did you mean mood"),
        ("mood@9", 1, "Choose from: 1, 2"),
        ("{data}", 1, "cannot be loaded"),
        ("mood,precision=low", 2, "precision"),
    ],
)
def test_a_wrong_model_gets_its_cause(daemon, data, model, status, cause):
    result = daemon.guide("eval", model.format(data=data), data)
    assert (result.stdout, result.returncode) == ("", status)
    assert cause in result.stderr


def test_the_built_in_model_is_measured_serving_or_by_name(daemon, data):
    data.write_text("text,label\nBonjour tout le monde,fr\nThe weather is lovely today,en\n")
    found = report(daemon, "language", data, "--against", "@built-in")
    assert found["accuracy"] == 1
    assert found["digest"] == found["against"]["digest"] == daemon.status("language").digest


def test_npz_inputs_go_by_name_and_scores_picks_the_output(home, tmp_path):
    build = GraphBuilder()
    x, y = (build.input(name, (1, 2), dtype="f4") for name in ("x", "arr_y"))
    graph = build.finish(build.elementwise("ADD", x, y), build.elementwise("SUB", x, y))
    for tensor, name in zip(graph.subgraph.outputs, ("sum", "gap"), strict=True):
        graph.tensors[tensor].name = name
    (model := tmp_path / "model.tflite").write_bytes(graph.serialise())
    (folder := tmp_path / "inputs").mkdir()
    np.savez_compressed(folder / "a.npz", arr_y=np.float32([[5, 0]]), x=np.float32([[1, 0]]))
    np.savez(folder / "b.npz", np.float32([[1, 0]]), np.float32([[0, 5]]))
    (folder / "labels.txt").write_text("1\n0\n")

    assert report(home, model, folder, "--scores", "gap")["accuracy"] == 1
    assert "holds the scores: sum, gap" in home.guide("eval", model, folder).stderr
    with zipfile.ZipFile(folder / "a.npz", "w") as archive:
        archive.writestr("notes.txt", "no array")
    assert "a.npz is a zip of" in home.guide("eval", model, folder, "--scores", "gap").stderr


def test_tensors_are_scored_under_the_labels_packed_in_the_model(home, tmp_path):
    """Labels that look like positions, as Topics' do, would otherwise match the wrong scores."""
    (model := tmp_path / "model.tflite").write_bytes(keyword_classifier({"1": ["a"], "0": ["b"]}))
    (folder := tmp_path / "inputs").mkdir()
    ones = np.ones((1, 64), np.int32)
    np.savez(folder / "a.npz", ids=4 * ones, segment_ids=0 * ones, mask=ones)
    (folder / "labels.txt").write_text("1\n")
    assert report(home, model, folder)["accuracy"] == 1
