"""Paddle 3's JSON programs, against what it computed: see tools/record_paddle3.py."""

import json

import numpy as np
import pytest

from guide.paddle import LightPredictor
from targets import families, paddle
from targets.errors import IncompleteModel, InvalidModel
from targets.executor import LoadOptions
from targets.tensors import Tensor
from tools.paddle_cases import JSON_NETWORKS, JSON_RECORDING


def recorded(name, kind):
    with np.load(JSON_RECORDING) as archive:
        return [archive[key] for key in archive.files if key.startswith(f"{name}/{kind}")]


def write(folder, name, edit=lambda operations: None):
    program = json.loads(recorded(name, "program")[0].tobytes())
    edit(program["program"]["regions"][0]["blocks"][0]["ops"])
    (folder / "model.json").write_text(json.dumps(program))
    (folder / "model.pdiparams").write_bytes(recorded(name, "weights")[0].tobytes())
    return folder


def load(folder):
    return families.load(folder, LoadOptions())


def first(operations, kind):
    return next(operation for operation in operations if operation["#"] == kind)


def setting(kind, name, value_kind, value):
    def edit(operations):
        operation = first(operations, kind)
        others = [each for each in operation["A"] if each["N"] != name]
        operation["A"] = [*others, {"N": name, "AT": {"#": value_kind, "D": value}}]

    return edit


def renaming(kind, new):
    return lambda operations: first(operations, kind).update({"#": new})


def operand(kind, index, source):
    def edit(operations):
        first(operations, kind)["I"][index] = {"%": first(operations, source)["O"][0]["%"]}

    return edit


def widen_a_sum(operations):
    first(operations, "1.add")["O"][0]["TT"]["D"][0]["#"] = "0.t_f64"


@pytest.mark.parametrize("name", JSON_NETWORKS)
def test_agrees_with_paddle_3(name, tmp_path):
    outputs = load(write(tmp_path, name)).run(list(map(Tensor, recorded(name, "input"))))
    for output, expected in zip(outputs, recorded(name, "output"), strict=True):
        np.testing.assert_allclose(
            output.array, expected, rtol=1e-5, atol=1e-5, strict=True, err_msg=output.name
        )


@pytest.mark.parametrize(
    ("edit", "named"),
    [
        (renaming("1.swish", "1.mish"), "the operator pd_op.mish"),
        (renaming("1.matmul", "1.mul"), "the operator pd_op.mul"),  # An older one's name.
        (renaming("1.swish", "2.yield"), "the operator cf.yield"),
        (setting("1.conv2d", "data_format", "0.a_str", "NHWC"), "conv2d with data_format='NHWC'"),
        (setting("1.softmax", "temperature", "0.a_f32", 2), "softmax with temperature=2.0"),
        (setting("1.softmax", "axis", "1.a_new", 1), "softmax with axis="),
        (setting("1.dropout", "is_test", "0.a_bool", False), "dropout with training=True"),
        (setting("1.full", "shape", "1.a_intarray", [2**20, 2**20]), r"with shape=\[1048576,"),
        (operand("1.pool2d", 1, "1.data"), "pool2d with the input ksize"),
        (operand("1.conv2d", 0, "1.softmax"), "damaged"),
        (widen_a_sum, "turns float32 into float64"),
    ],
)
def test_what_is_not_followed_is_refused_by_name(edit, named, tmp_path):
    with pytest.raises(InvalidModel, match=named):
        load(write(tmp_path, "attention", edit))


def test_a_program_waits_for_its_weights_and_refuses_those_of_another(tmp_path):
    weights = write(tmp_path, "attention") / "model.pdiparams"
    weights.write_bytes(recorded("images", "weights")[0].tobytes())
    with pytest.raises(InvalidModel, match="do not match the program"):
        load(tmp_path)
    weights.unlink()
    with pytest.raises(IncompleteModel, match=r"model\.pdiparams"):
        load(tmp_path)


def test_a_cut_or_newer_file_is_refused(tmp_path):
    path = write(tmp_path, "attention") / "model.json"
    program = json.loads(path.read_text())
    path.write_text(path.read_text()[:-9])
    with pytest.raises(InvalidModel, match="cut short"):
        load(tmp_path)
    program["base_code"]["version"] = 99
    path.write_text(json.dumps(program))
    with pytest.raises(InvalidModel, match="version 99"):
        load(tmp_path)


def test_the_predictor_and_the_description_use_the_programs_own_names(tmp_path, monkeypatch):
    monkeypatch.setenv("GUIDE_HOME", str(tmp_path / "home"))
    folder = tmp_path / "model"
    folder.mkdir()
    predictor = LightPredictor(write(folder, "attention"))
    assert (predictor.get_input_names(), predictor.get_output_names()) == (["x"], ["fetch_name_0"])
    predictor.get_input(0).from_numpy(recorded("attention", "input")[0])
    predictor.run()
    expected = recorded("attention", "output")[0]
    np.testing.assert_allclose(predictor.get_output(0).numpy(), expected, atol=1e-5)
    description = paddle.describe(folder / "model.json")
    assert description["operators"].keys() >= {"shape64", "swish", "layer_norm", "dropout"}
    assert "unsupported" not in description
