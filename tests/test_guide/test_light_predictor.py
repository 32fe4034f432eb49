import multiprocessing
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from guide import EmptyOrInvalidInput, ModelFileNotValid
from guide.paddle import LightPredictor
from targets.paddle.formats import reading
from tests.support.paddle_programs import operator, write_program

ONES = np.ones((1, 2), np.float32)


@pytest.fixture(autouse=True)
def own_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("GUIDE_HOME", str(tmp_path / "home"))


def difference(folder, offset=0.0):
    """Gives a - b, and a + offset."""
    operators = [
        operator("elementwise_sub", {"X": "a", "Y": "b"}, {"Out": "y"}),
        operator("elementwise_add", {"X": "a", "Y": "w"}, {"Out": "z"}),
    ]
    feeds, weights = {"a": (-1, 2), "b": (-1, 2)}, {"w": np.array([offset], np.float32)}
    return write_program(folder / "model", operators, weights, feeds=feeds, fetches=("y", "z"))


def predict(predictor, *inputs, lod=(), output=0):
    for offset, array in enumerate(inputs):
        predictor.get_input(offset).from_numpy(array)
        predictor.get_input(offset).set_lod(lod)
    predictor.run()
    return predictor.get_output(output).numpy()


def test_feeds_and_fetches_go_by_offset(tmp_path):
    predictor = LightPredictor(difference(tmp_path))
    assert (predictor.get_input_names(), predictor.get_output_names()) == (["a", "b"], ["y", "z"])
    second = predictor.get_output(1)
    first_answer = predict(predictor, 3 * ONES, ONES)
    assert second.numpy().tolist() == [[3, 3]]
    predict(predictor, ONES, ONES)
    assert first_answer.tolist() == [[2, 2]]


@pytest.mark.parametrize("offset", [-1, 2])
@pytest.mark.parametrize("side", ["input", "output"])
def test_an_offset_out_of_range_gives_the_range(tmp_path, side, offset):
    with pytest.raises(IndexError, match=f"offset {offset} is out of range.* {side}s 0 to 1"):
        getattr(LightPredictor(difference(tmp_path)), f"get_{side}")(offset)


def test_a_failed_run_says_why_and_leaves_no_stale_output(tmp_path):
    predictor = LightPredictor(difference(tmp_path))
    with pytest.raises(EmptyOrInvalidInput, match=r"Input 0 \(a\) is not set"):
        predictor.run()
    predict(predictor, ONES, ONES)
    with pytest.raises(EmptyOrInvalidInput, match="is float64"):
        predict(predictor, ONES.astype(float))
    with pytest.raises(EmptyOrInvalidInput, match=r"Call run\(\) first"):
        predictor.get_output(0).numpy()


def test_a_folder_with_no_program_is_refused(tmp_path):
    with pytest.raises(ModelFileNotValid, match="0 Paddle programs"):
        LightPredictor(tmp_path)


def test_only_the_first_process_lowers_and_none_imports_onnx_or_paddle(tmp_path):
    script = (
        "import sys, guide.paddle; guide.paddle.LightPredictor(sys.argv[1]);"
        "print(*{'targets.paddle.lowering', 'onnx', 'paddle'} & set(sys.modules))"
    )
    command = [sys.executable, "-c", script, difference(tmp_path)]
    imported = [subprocess.check_output(command, text=True).split() for _ in range(2)]
    assert imported == [["targets.paddle.lowering"], []]


def test_new_weights_at_the_same_path_are_not_served_from_the_cache(tmp_path):
    for offset in (1.0, 2.0):
        predictor = LightPredictor(difference(tmp_path, offset))
        assert predict(predictor, ONES, ONES, output=1).tolist() == [[1 + offset] * 2]


def test_files_replaced_during_a_load_do_not_poison_the_cache(tmp_path, monkeypatch):
    read_program = reading.read_program

    def replace_and_read(path):
        difference(tmp_path, 2.0)
        return read_program(path)

    with monkeypatch.context() as patch:
        patch.setattr(reading, "read_program", replace_and_read)
        LightPredictor(difference(tmp_path, 1.0))
    restored = LightPredictor(difference(tmp_path, 1.0))
    assert predict(restored, ONES, ONES, output=1).tolist() == [[2, 2]]


def test_a_refused_model_takes_no_place_in_the_cache(tmp_path):
    (difference(tmp_path) / "params").write_bytes(b"cut")
    with pytest.raises(ModelFileNotValid, match="cut short"):
        LightPredictor(tmp_path / "model")
    assert (tmp_path / "home").is_dir()
    assert not list(filter(Path.is_file, (tmp_path / "home").rglob("*")))


def test_a_hidden_partial_copy_is_not_a_second_program(tmp_path):
    (difference(tmp_path) / ".next.pdmodel").write_bytes(b"\x0a")
    assert LightPredictor(tmp_path / "model").get_input_names() == ["a", "b"]


@pytest.mark.parametrize("lod", [[0, 2], [[0, 1.5, 2]]])
def test_a_malformed_lod_is_refused_with_an_example(tmp_path, lod):
    with pytest.raises(EmptyOrInvalidInput, match=r"such as \[\[0, "):
        LightPredictor(difference(tmp_path)).get_input(0).set_lod(lod)


def test_it_runs_where_no_cache_can_be_written(tmp_path):
    (tmp_path / "home").write_text("a file, not a folder")
    assert predict(LightPredictor(difference(tmp_path)), ONES, ONES).tolist() == [[0, 0]]


def test_declared_sizes_are_only_hints(reference_data):
    detector = LightPredictor(reference_data / "paddle/ocr_det/x86.nb")
    for size in ((32, 64), (96, 32)):
        assert predict(detector, np.ones((2, 3, *size), np.float32)).shape == (2, 1, *size)
    with pytest.raises(EmptyOrInvalidInput, match=r"failed at .*\[1, 3, 50, 50\]"):
        predict(detector, np.ones((1, 3, 50, 50), np.float32))
    with pytest.raises(EmptyOrInvalidInput, match="empty"):
        predict(detector, np.ones((0, 3, 32, 32), np.float32))


def test_an_image_too_small_for_a_pool_does_not_kill_the_process(reference_data):
    network = LightPredictor(reference_data / "paddle/rnet/pd")
    for size in range(1, 23):
        with pytest.raises(EmptyOrInvalidInput, match=r"declares x as \[-1, 3, 24, 24\]"):
            predict(network, np.ones((1, 3, size, size), np.float32))


def test_sequences_are_tagged_independently_and_checked(reference_data):
    golden = np.load(reference_data / "paddle/golden/lac__arm_meta0.npz")
    words, tags = golden["input_0"], golden["output_0"]
    tagger = LightPredictor(reference_data / "paddle/lac/arm_meta0.nb")

    lod = [[0, 1, 1, 10, 20]]
    together = predict(tagger, np.concatenate([words[:1], words[10:], words[:10]]), lod=lod)
    assert together[1:].tolist() == tags[10:].tolist() + tags[:10].tolist()
    assert tagger.get_output(0).lod() == lod

    for wrong in ([], [[]], [[0, 18]], [[1, 19]], [[0, 12, 10, 19]], [[0, 1 << 70, 19]]):
        with pytest.raises(EmptyOrInvalidInput, match=r"\[\[0, 19\]\]"):
            predict(tagger, words, lod=wrong)
    for word in (-1, 987654):
        with pytest.raises(EmptyOrInvalidInput, match="lookup_table") as refusal:
            predict(tagger, np.array([[word]]), lod=[[0, 1]])
        assert str(word) not in str(refusal.value)


def test_a_fork_may_run_a_predictor_with_threads_and_free_it(tmp_path):
    predictors = [LightPredictor(difference(tmp_path), num_threads=2)]

    def run_and_free():
        sys.exit(predict(predictors.pop(), 3 * ONES, ONES).tolist() != [[2, 2]])

    child = multiprocessing.get_context("fork").Process(target=run_and_free, daemon=True)
    child.start()
    child.join()
    assert child.exitcode == 0
