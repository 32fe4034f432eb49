"""A program with a `targets` and a `model_cache` of its own keeps them, and `guide` still works."""

import os
import subprocess
import sys

import pytest

from tests.support.paddle_programs import operator, write_program
from tools.tiny_models import keyword_classifier

THEIRS = """
import targets.errors, model_cache
assert targets.MINE and targets.errors.MINE and model_cache.MINE
"""
OURS = """
import pickle, numpy, guide, guide.paddle, guide.tflite
model = guide.load("spam.tflite")
assert model.classify("a prize").categories[0].label == "spam"
open("spam.pickle", "wb").write(pickle.dumps(model))

assert guide.tflite.ModelWriter("spam.tflite").to_bytes()
try:
    guide.tflite.ModelWriter(b"no model")
except guide.ModelFileNotValid:
    pass

predictor = guide.paddle.LightPredictor("paddle")
assert predictor.get_output_names() == ["y"]
"""
UNPICKLE = """
import pickle
assert pickle.load(open("spam.pickle", "rb")).classify("a prize").categories[0].label == "spam"
"""


@pytest.fixture(scope="module")
def python(tmp_path_factory):
    project = tmp_path_factory.mktemp("project")
    (project / "targets").mkdir()
    for name in ("targets/__init__.py", "targets/errors.py", "model_cache.py"):
        (project / name).write_text("MINE = True\n")
    (project / "spam.tflite").write_bytes(keyword_classifier({"ham": ["lunch"], "spam": ["prize"]}))
    (project / "paddle").mkdir()
    write_program(project / "paddle", [operator("relu", {"X": "x"}, {"Out": "y"})])

    def run(*arguments, **variables):
        environment = os.environ | {"GUIDE_HOME": str(project / "home")} | variables
        command = [sys.executable, *arguments]
        return subprocess.check_output(command, cwd=project, env=environment, text=True)

    return run


@pytest.mark.parametrize("program", [THEIRS + OURS, OURS + THEIRS], ids=["before", "after"])
def test_theirs_may_be_imported_before_or_after(python, program):
    python("-c", program + THEIRS)
    python("-c", UNPICKLE + THEIRS)


def test_the_command_and_its_workers_ignore_theirs_on_the_path(python):
    assert "BertModelExecutor" in python("-m", "guide", "check", "spam.tflite", PYTHONPATH=".")


def test_theirs_may_join_the_path_after_guide_is_imported(python):
    program = "import sys, guide; sys.path.insert(0, '.'); import guide.tflite"
    python("-P", "-c", program + THEIRS)


def test_without_a_clash_imports_are_ordinary(python):
    program = "import guide.tflite, targets.errors as e; print(type(e.__loader__).__name__)"
    program += "; print(guide.tflite.TensorInfo.__module__.partition('.')[0])"
    assert python("-P", "-c", program).split() == ["SourceFileLoader", "targets"]
