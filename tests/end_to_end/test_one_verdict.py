"""The daemon, `add`, `check`, `eval`, `model inspect` and `guide.load` agree about a path."""

import json

import numpy as np
import onnx
import pytest
from onnx import helper, numpy_helper

import guide
from tests.support.models import answering, mark_of, model, wait_for_problem, zipped
from tests.support.onnx_graphs import floats, model_bytes
from tools.tiny_checkpoints import VARIANTS, write_checkpoint

BROKEN = model("broken")[:200]


@pytest.fixture
def ways_in(shared_daemon, tmp_path, monkeypatch, request):
    """Gives what each makes of some files: the mark of the model that it takes, or its refusal."""
    monkeypatch.setenv("GUIDE_HOME", str(shared_daemon.paths.home))
    folder, table = tmp_path / "versions", tmp_path / "examples.csv"
    name = f"t{abs(hash(request.node.name))}"

    def verdicts(files):
        for member, content in files.items():
            (folder / member).parent.mkdir(parents=True, exist_ok=True)
            (folder / member).write_bytes(content)
        table.write_text("text,label\nsome text,one:a\nmore text,two:a\n")
        marks = {guide.load(write(mark)).digest: mark for mark in ("one", "two")}
        shared_daemon.drop(f"{name}_dropped", files)

        def command(read, *words):
            result = shared_daemon.guide(*words)
            return result.stderr if result.returncode else read(result.stdout)

        def call(function):
            try:
                return mark_of(function())
            except guide.GuideError as error:
                return f"{type(error).__name__}: {error}"

        def served(target):
            return call(lambda: shared_daemon.client.classify(target, "some text"))

        def by_digest(output):
            return next(mark for digest, mark in marks.items() if digest in output)

        def by_labels(output):
            return json.loads(output)["labels"][0].partition(":")[0]

        return {
            "daemon": served(f"{name}_dropped"),
            "add": command(lambda _: served(name), "add", name, folder),
            "check": command(by_digest, "check", folder),
            "eval": command(by_digest, "eval", folder, table, "--json"),
            "inspect": command(by_labels, "model", "inspect", folder, "--json"),
            "load": call(lambda: guide.load(folder).classify("some text")),
        }

    def write(mark):
        (tmp_path / f"{mark}.tflite").write_bytes(model(mark))
        return tmp_path / f"{mark}.tflite"

    return verdicts


@pytest.mark.parametrize(
    ("files", "best"),
    [
        ({"1/m.tflite": model("one"), "2/m.tflite": model("two")}, "two"),
        (
            {
                "m.tflite": model("two"),
                "9.tflite": model("one"),
                "10/m.tflite": BROKEN,
                "11/m.tflite": model("two"),
                "11.tflite": model("two"),
            },
            "one",
        ),
    ],
    ids=["the highest", "the highest good one"],
)
def test_all_take_the_same_version(ways_in, files, best):
    verdicts = ways_in(files)
    assert verdicts == dict.fromkeys(verdicts, best)


@pytest.mark.parametrize(
    "rival", [{"3/m.tflite": model("one")}, {"3.crx3": zipped({"m": model("one")})}]
)
def test_all_refuse_two_versions_of_one_number(ways_in, rival):
    verdicts = ways_in(rival | {"3.tflite": model("two")})
    for way, verdict in verdicts.items():
        assert "ModelFileNotValid" in verdict, way
        assert "it has the same number as 3.tflite" in verdict, way


def test_add_and_check_say_which_version_they_passed_over(shared_daemon, tmp_path):
    (tmp_path / "1.tflite").write_bytes(model("one"))
    (tmp_path / "2.tflite").write_bytes(BROKEN)
    for words in (["add", "passed_over"], ["check"]):
        result = shared_daemon.guide(*words, tmp_path)
        assert result.returncode == 0
        assert "2.tflite would be refused" in result.stderr


def test_a_models_own_files_may_be_named_by_number(shared_daemon, tmp_path):
    weights = np.arange(512, dtype=np.float32)
    graph = model_bytes(
        [helper.make_node("Add", ["x", "1837"], ["y"])],
        [floats("x", [512])],
        [floats("y", [512])],
        weights=[numpy_helper.from_array(weights, "1837")],
    )
    onnx.save(
        onnx.load_from_string(graph),
        tmp_path / "model.onnx",
        save_as_external_data=True,
        all_tensors_to_one_file=False,
    )
    assert (tmp_path / "1837").exists()
    shared_daemon.client.add("numbered_weights", tmp_path)
    assert shared_daemon.client.run("numbered_weights", [weights]).outputs["y"][3] == 6


def test_a_numbered_file_keeps_the_files_beside_it(shared_daemon, tmp_path):
    (tmp_path / "1.tflite").write_bytes(model("one"))
    (tmp_path / "guide.toml").write_text('labels = ["card:a", "card:b"]')
    shared_daemon.client.add("with_card", tmp_path)
    assert answering(shared_daemon, "with_card") == "card"

    (tmp_path / "guide.toml").write_text('[[check]]\ntext = "some text"\nlabel = "other"')
    with pytest.raises(guide.ModelFileNotValid, match="expects the label 'other'"):
        shared_daemon.client.add("with_failing_check", tmp_path)


def test_inspect_describes_the_highest_when_no_version_is_good(shared_daemon, tmp_path):
    for number, mark in enumerate(("one", "two")):
        (folder := tmp_path / str(number)).mkdir()
        (folder / "m.tflite").write_bytes(model(mark))
        (folder / "guide.toml").write_text('[[check]]\ntext = "a"\nlabel = "other"')
    described = json.loads(shared_daemon.guide("model", "inspect", tmp_path, "--json").stdout)
    assert described["labels"] == ["two:a", "two:b"]


def test_sign_takes_the_highest_good_version(shared_daemon, tmp_path):
    (versions := tmp_path / "versions").mkdir()
    for name, content in {"1": model("one"), "2": model("two"), "3": BROKEN}.items():
        (versions / f"{name}.tflite").write_bytes(content)
    options = ["--key", "key.pem", "--new-key", "-o", "signed.crx3"]
    shared_daemon.guide("model", "sign", versions, *options, cwd=tmp_path, check=True)
    shared_daemon.client.add("signed", tmp_path / "signed.crx3")
    assert answering(shared_daemon, "signed") == "two"


def test_a_call_that_the_record_does_not_list_is_answered_if_the_model_now_can(daemon):
    daemon.drop("spam.tflite", model("one"))
    assert answering(daemon) == "one"
    daemon.stop()
    for record in daemon.paths.state.glob("v1/targets/*.json"):
        record.write_text(record.read_text().replace('"classify",', ""))
    assert daemon.start().status("spam").tasks == ["run"]
    assert answering(daemon) == "one"


@pytest.fixture
def embedder(tmp_path):
    return write_checkpoint(tmp_path / "embedder", VARIANTS["bert_bare"])


def test_a_dropped_model_that_would_lose_a_call_is_held_back_until_it_is_added(daemon, embedder):
    daemon.drop("spam/1.tflite", model("one"))
    assert answering(daemon) == "one"
    daemon.drop("spam/2", embedder)
    problem = wait_for_problem(daemon, "cannot classify").problem
    assert "`guide add spam PATH` or `guide pin spam 2`" in problem
    assert answering(daemon) == "one"

    added = daemon.guide("add", "spam", embedder)
    assert (added.returncode, added.stdout) == (0, "spam: version 2 serves\n")
    assert "Warning: Version 2 cannot classify" in added.stderr
    daemon.stop()
    assert daemon.start().client.embed("spam", ["a"]).version == "2"
    assert daemon.guide("rollback", "spam").returncode == 0
    assert answering(daemon) == "one"


def test_the_built_in_model_is_not_lost_to_a_drop_either_but_a_pin_insists(daemon, embedder):
    daemon.drop("language/1", embedder)
    wait_for_problem(daemon, "cannot classify", "language")
    assert daemon.client.classify("language", "Bonjour tout le monde, comment ça va ?").categories
    assert daemon.guide("pin", "language", "1").returncode == 0
    assert daemon.status("language").tasks == ["embed"]


def test_a_classifier_without_tensors_may_follow_one_with_them(shared_daemon, tmp_path):
    shared_daemon.drop("followed/1.tflite", model("one"))
    assert answering(shared_daemon, "followed") == "one"
    shared_daemon.drop("followed/2", write_checkpoint(tmp_path, VARIANTS["bert"]))
    status = shared_daemon.wait_until("followed", lambda t: t.version == "2" or t.problem)
    assert (status.version, status.tasks) == ("2", ["classify"])


def test_having_served_once_does_not_let_a_later_copy_lose_a_call(daemon, embedder, tmp_path):
    (tmp_path / "spam.tflite").write_bytes(model("one"))
    for path in (embedder, tmp_path / "spam.tflite"):
        daemon.client.add("spam", path)
    daemon.drop("spam/9", embedder)
    wait_for_problem(daemon, "cannot classify")
    daemon.stop()
    assert answering(daemon.start()) == "one"
