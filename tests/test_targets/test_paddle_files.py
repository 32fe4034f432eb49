"""Recognising Paddle's files, and refusing damaged ones."""

import contextlib
import shutil
import struct

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from targets import families, paddle
from targets.errors import IncompleteModel, InvalidModel
from targets.executor import LoadOptions
from targets.paddle.formats.reading import read_program
from tests.support.paddle_programs import operator, stored_tensor, write_program

EACH_META_VERSION = ["mask/arm_meta0.nb", "rnet/x86_meta1.nb", "rnet/x86_w16.nb"]
PIR = '{"base_code":{"magic":"pir","trainable":true,"version":1},"program":{}}'
HEADER_BYTES = 26


@pytest.fixture(scope="module")
def models(reference_data):
    return reference_data / "paddle"


def load(folder):
    return families.load(folder, LoadOptions())


def copy(folder, destination):
    for file in folder.iterdir():
        shutil.copyfile(file, destination / file.name)


def test_only_programs_are_recognised_whatever_their_name(reference_data, tmp_path):
    def is_recognised(path):
        with path.open("rb") as file:
            return paddle.recognise(tmp_path / "anything", file.read(256))

    def is_named_as_a_program(path):
        return (
            path.suffix in (".nb", ".pdmodel")
            or path.name == "__model__"
            or (path.name == "model" and path.with_name("params").exists())
            or (path.suffix == ".json" and path.with_suffix(".pdiparams").exists())
        )

    files = [path for path in reference_data.rglob("*") if path.is_file()]
    programs = set(filter(is_named_as_a_program, files))
    assert {path.suffix for path in programs} >= {".nb", ".pdmodel", ""}
    assert set(filter(is_recognised, files)) == programs


@pytest.mark.parametrize("name", EACH_META_VERSION)
@pytest.mark.parametrize("kept", [10, 100, 20_000, -100_000, -1])
def test_a_cut_naive_buffer_is_refused(models, tmp_path, name, kept):
    (tmp_path / "model.nb").write_bytes((models / name).read_bytes()[:kept])
    with pytest.raises(InvalidModel, match="cut short"):
        load(tmp_path)


@pytest.mark.parametrize("name", EACH_META_VERSION)
@settings(max_examples=8)
@given(position=st.integers(18, 30_000), garbage=st.binary(min_size=1, max_size=8))
def test_damage_is_refused_or_harmless_to_the_reader(
    models, tmp_path_factory, name, position, garbage
):
    content = bytearray((models / name).read_bytes())
    content[position : position + len(garbage)] = garbage
    path = tmp_path_factory.getbasetemp() / "damaged.nb"
    path.write_bytes(content)
    with contextlib.suppress(InvalidModel):
        assert paddle.describe(path)["operators"]


def test_a_newer_meta_version_is_named(models, tmp_path):
    (tmp_path / "model.nb").write_bytes(b"\3" + (models / "mask/arm.nb").read_bytes()[1:])
    with pytest.raises(InvalidModel, match="meta version 3"):
        load(tmp_path)


def test_the_two_files_of_the_oldest_naive_buffers(models, tmp_path):
    content = (models / "mask/arm_meta0.nb").read_bytes()
    end = HEADER_BYTES + struct.unpack_from("<Q", content, HEADER_BYTES - 8)[0]
    (tmp_path / "__model__.nb").write_bytes(content[HEADER_BYTES:end])
    with pytest.raises(IncompleteModel, match=r"waiting for param\.nb"):
        load(tmp_path)
    (tmp_path / "param.nb").write_bytes(content[end:])
    assert len(read_program(families.identify(tmp_path)[0]).weights) == 46


@pytest.mark.parametrize(
    ("change", "fault"),
    [
        (lambda weights: weights[:-5], "cut short"),
        (lambda weights: b"", "ends after 0 of"),
        (lambda weights: weights * 2, "left over"),
        (lambda weights: stored_tensor(np.ones(7, "f4")) + weights, r"but is \[7\]"),
        (lambda weights: stored_tensor(np.ones(1, "f4"), (1 << 40, 1 << 40)), "cut short"),
        (lambda weights: stored_tensor(np.ones(1, "f4"), (-1, -1)), "damaged"),
    ],
)
def test_weights_must_match_their_program(models, tmp_path, change, fault):
    copy(models / "rnet/pd", tmp_path)
    weights = tmp_path / "RNet.pdiparams"
    weights.write_bytes(change(weights.read_bytes()))
    with pytest.raises(InvalidModel, match=fault):
        load(tmp_path)


@pytest.mark.parametrize("folder", ["rnet/pd", "rnet/x86_perfile"])
def test_a_folder_waits_for_its_weights(models, tmp_path, folder):
    copy(models / folder, tmp_path)
    max(tmp_path.iterdir(), key=lambda path: path.stat().st_size).unlink()
    with pytest.raises(IncompleteModel, match=r"^waiting for"):
        load(tmp_path)


def test_another_programs_weights_are_never_borrowed(models, tmp_path):
    copy(models / "rnet/pd", tmp_path)
    retrained = shutil.copyfile(tmp_path / "RNet.pdmodel", tmp_path / "retrained.pdmodel")
    with pytest.raises(IncompleteModel, match=r"retrained\.pdiparams"):
        read_program(retrained)
    (tmp_path / "RNet.pdmodel").unlink()  # Now only the program has been renamed.
    assert read_program(retrained).weights


def test_a_weight_is_never_read_from_outside_the_folder(tmp_path):
    weight = np.ones(1, np.float32)
    add = operator("elementwise_add", {"X": "x", "Y": "../w"}, {"Out": "y"})
    folder = write_program(tmp_path / "model", [add], {"../w": weight})
    (folder / "params").rename(tmp_path / "w")
    with pytest.raises(InvalidModel, match="outside"):
        load(folder)


def test_the_older_form_stands_for_a_model_that_comes_in_both(models, tmp_path):
    (tmp_path / "RNet.json").write_text(PIR)
    assert families.identify(tmp_path)[0].name == "RNet.json"
    copy(models / "rnet/pd", tmp_path)
    assert families.identify(tmp_path)[0].name == "RNet.pdmodel"


def test_a_description_lists_what_would_be_refused(tmp_path):
    write_program(tmp_path, [operator("yolo_box", {"X": "x"}, {"Out": "y"}, "def/4/1/1")])
    description = paddle.describe(tmp_path / "__model__")
    assert description["kernels"] == {"yolo_box/def/arm/float32/NCHW": 1}
    assert description["unsupported"] == ["the operator yolo_box"]
