import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper

from targets import families
from targets import onnx as family
from targets.errors import IncompleteModel, InvalidInput, InvalidModel
from targets.executor import LoadOptions
from targets.tensors import Tensor
from tests.support.onnx_graphs import floats, model_bytes, product

WEIGHT = np.arange(6, dtype=np.float32).reshape(2, 3)
X = np.array([[1, 2]], np.float32)


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "snapshot").mkdir()
    return tmp_path / "snapshot"


def load(folder, content, name="model.onnx"):
    (folder / name).write_bytes(content)
    return families.load(folder, LoadOptions())


@pytest.mark.parametrize("name", ["weights.bin", "model.ort"])
@pytest.mark.parametrize("fields", [{}, {"producer_name": "p", "doc_string": "long " * 99}])
def test_a_model_is_told_by_its_content(folder, name, fields):
    (output,) = load(folder, product(WEIGHT, **fields), name).run([Tensor(X)])
    assert (output.name, output.array.tolist()) == ("y", (X @ WEIGHT).tolist())


def test_no_file_of_another_format_is_claimed(reference_data):
    for path in reference_data.rglob("*"):
        if path.is_file() and path.suffix != ".onnx":
            with path.open("rb") as file:
                assert not family.recognise(path, file.read(256)), path


def test_a_description_needs_no_weights(folder):
    (folder / "model.onnx").write_bytes(product(WEIGHT, location="w.bin"))
    description = family.describe(folder / "model.onnx")
    assert description["inputs"] == [{"name": "x", "dtype": "float32", "shape": [-1, 2]}]
    assert (description["operators"], description["external_data"]) == ({"MatMul": 1}, ["w.bin"])


def test_a_file_cut_before_its_graph_is_not_described_as_empty(folder):
    (folder / "model.onnx").write_bytes(product(WEIGHT, producer_name="p")[:5])
    with pytest.raises(InvalidModel, match="cut short"):
        family.describe(folder / "model.onnx")


def test_an_operator_with_no_name_is_given_by_its_type(folder):
    add = helper.make_node("Add", ["a", "b"], ["y"])
    executor = load(folder, model_bytes([add], [floats("a"), floats("b")], [floats("y")]))
    with pytest.raises(InvalidInput, match="at Add on inputs"):
        executor.run([Tensor(X), Tensor(WEIGHT)])


def test_external_data_must_have_arrived_whole(folder):
    model = product(WEIGHT, location="data/w.bin")
    with pytest.raises(IncompleteModel, match=r"^waiting for 'data/w\.bin'"):
        load(folder, model)
    (folder / "data").mkdir()
    (folder / "data/w.bin").write_bytes(WEIGHT.tobytes()[:-1])
    with pytest.raises(InvalidModel, match="23 of 24 bytes"):
        load(folder, model)
    (folder / "data/w.bin").write_bytes(WEIGHT.tobytes())
    assert load(folder, model).run([Tensor(X)])[0].array.tolist() == (X @ WEIGHT).tolist()


@pytest.mark.parametrize("location", ["../w.bin", "{outside}", "link"])
def test_external_data_stays_inside_the_snapshot(folder, location):
    outside = folder.with_name("w.bin")
    outside.write_bytes(WEIGHT.tobytes())
    (folder / "link").symlink_to(outside)
    with pytest.raises(InvalidModel, match="outside the model's folder"):
        load(folder, product(WEIGHT, location=location.format(outside=outside)))


def test_external_data_is_checked_inside_branches(folder):
    (weight,) = onnx.load_from_string(product(WEIGHT, location="../w.bin")).graph.initializer
    constant = helper.make_node("Constant", [], ["c"], value=weight)
    branch = helper.make_graph([constant], "branch", [], [floats("c")])
    choice = helper.make_node("If", ["flag"], ["y"], then_branch=branch, else_branch=branch)
    flag = helper.make_tensor_value_info("flag", TensorProto.BOOL, [])
    with pytest.raises(InvalidModel, match="outside the model's folder"):
        load(folder, model_bytes([choice], [flag], [floats("y")]))


def test_a_file_that_cannot_run_is_refused_with_the_reason(folder):
    with pytest.raises(InvalidModel, match="cut short"):
        load(folder, product(WEIGHT)[:-30])
    with pytest.raises(InvalidModel, match="Matrix"):
        load(folder, product(WEIGHT).replace(b"MatMul", b"Matrix"))


def test_a_failure_names_the_operator_and_never_the_values(folder):
    index = helper.make_tensor_value_info("i", TensorProto.INT64, [1])
    gather = helper.make_node("Gather", ["x", "i"], ["y"], "pick")
    executor = load(folder, model_bytes([gather], [floats("x"), index], [floats("y")]))
    with pytest.raises(InvalidInput, match="Gather 'pick'") as refusal:
        executor.run([Tensor(X), Tensor(np.array([424242]))])
    assert "424242" not in str(refusal.value)


def test_outputs_that_are_not_tensors_become_tensors_or_are_noted(folder):
    nodes = [
        helper.make_node("ZipMap", ["x"], ["map"], domain="ai.onnx.ml", classlabels_int64s=[3, 7]),
        helper.make_node("SequenceConstruct", ["x", "x"], ["list"]),
        helper.make_node("Optional", ["x"], ["maybe"]),
    ]
    outputs = [helper.make_empty_tensor_value_info(name) for name in ("map", "list", "maybe")]
    executor = load(folder, model_bytes(nodes, [floats("x", [1, 2])], outputs))
    results = {tensor.name: tensor.array.tolist() for tensor in executor.run([Tensor(X)])}
    assert results == dict.fromkeys(("map", "list.0", "list.1"), X.tolist())
    assert "maybe is left out" in executor.notes[0]


def test_strings_go_in_and_come_out_as_utf8_bytes(folder):
    ends = [helper.make_tensor_value_info(name, TensorProto.STRING, ["n", 1]) for name in "xy"]
    nodes = [helper.make_node("Concat", ["x", "x"], ["y"], axis=0)]
    executor = load(folder, model_bytes(nodes, ends[:1], ends[1:]))
    words = [[b"ab"], ["é".encode()], [b"c"]]  # The first two fill their width.

    (output,) = executor.run([Tensor(np.array(words))])

    assert (output.array.dtype, output.array.tolist()) == ("S2", words * 2)
    with pytest.raises(InvalidInput, match="x is not UTF-8"):
        executor.run([Tensor(np.array([[b"\xff"]]))])


def test_external_data_with_an_impossible_name_or_size_is_a_clear_error(folder):
    with pytest.raises(IncompleteModel, match="waiting for 'www"):
        load(folder, product(WEIGHT, location="w" * 300))
    model = onnx.load_from_string(product(WEIGHT, location="w.bin"))
    model.graph.initializer[0].external_data.add(key="offset", value="1" * 5000)
    with pytest.raises(InvalidModel, match="damaged"):
        load(folder, model.SerializeToString())
