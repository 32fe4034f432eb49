"""Which kernels serve, and what the guard keeps out."""

import shutil
import subprocess
import sys

import numpy as np
import pytest

from targets import agreement
from targets.errors import InvalidModel
from targets.executor import LoadOptions
from targets.families import load
from targets.runtimes.litert import compiled
from targets.runtimes.litert.select_kernels import candidates
from targets.tensors import Tensor
from targets.tflite.edit.builder import sample_graph
from tests.test_targets.delegate_library import compile_scaling_delegate
from tools import tiny_models as tiny
from tools.tiny_models import RandomBuilder

IMAGE = np.arange(256, dtype=np.float32).reshape(1, 8, 8, 4)
ROWS = np.linspace(-1, 1, 5 * 16, dtype=np.float32).reshape(5, 16)
CACHE_SERVES = "XNNPACK's weight cache serves, having agreed with the plain model."


@pytest.fixture(scope="module")
def library(tmp_path_factory):
    return compile_scaling_delegate(tmp_path_factory.mktemp("delegate"))


def dense_model(seed):
    build = RandomBuilder(seed)
    rows = build.input("rows", (-1, 16))
    return build.finish(build.dense(build.dense(rows, 32), 4)).serialise()


def answer(executor, array):
    return executor.run([Tensor(array)])[0].array


def cached(root, name, seed):
    """Loads the same snapshot and prepared folder each time, as a daemon does."""
    folder = root / name
    if not folder.exists():
        folder.mkdir()
        (folder / "model.tflite").write_bytes(dense_model(seed))
    return load(folder, LoadOptions(prepared_folder=root / f"{name}.prepared", weight_cache=True))


def weights_of(root, name):
    (path,) = (root / f"{name}.prepared").glob(f"*/{compiled.WEIGHTS_FILE}")
    return path


@pytest.mark.parametrize(
    ("options", "size", "expected"),
    [
        ({}, 1, ["XNNPACK", "Delegate none"]),
        ({}, 1 << 30, ["XNNPACK's weight cache", "XNNPACK", "Delegate none"]),
        ({"weight_cache": False}, 1 << 30, ["XNNPACK", "Delegate none"]),
        ({"delegate": "none, gpu"}, 1 << 30, ["Delegate none"]),
        ({"delegate": "NPU, gpu"}, 1, ["Delegate npu", "Delegate gpu", "XNNPACK", "Delegate none"]),
        ({"delegate_library": "x.so"}, 1, ["Delegate external", "XNNPACK", "Delegate none"]),
        ({"precision": "fp16"}, 1, ["XNNPACK in fp16", "XNNPACK", "Delegate none"]),
    ],
)
def test_order_of_candidates(tmp_path, options, size, expected):
    found = candidates(size, LoadOptions(prepared_folder=tmp_path, **options), [])
    assert list(map(str, found)) == expected


def test_load_with_no_prepared_folder_tries_nothing_risky():
    options = LoadOptions(
        delegate="external,npu,gpu", delegate_library="x.so", precision="fp16", weight_cache=True
    )
    assert all(each.is_plain for each in candidates(1 << 30, options, []))


@pytest.mark.parametrize(
    ("options", "why"),
    [
        ({"delegate": "nnapi"}, "Android only"),
        ({"delegate": "tpu"}, "no such delegate"),
        ({"delegate": "external"}, "Set delegate_library"),
        ({"delegate_library": "/nowhere/libedgetpu.so"}, "/nowhere/libedgetpu.so"),
    ],
)
def test_missing_delegate_falls_back_and_says_why(serve, options, why):
    executor = serve(sample_graph(), tuned=True, **options)
    assert executor.delegate == "xnnpack"
    assert why in executor.notes[0]
    assert np.array_equal(answer(executor, IMAGE), 2 * IMAGE)


@pytest.mark.parametrize(
    ("given", "delegate", "why"),
    [
        ([("factor", "2")], "external", "having agreed"),
        ([("factor", "2.01")], "xnnpack", "disagrees with the plain model"),
        ([("factor", "idle")], "xnnpack", "took none of the graph's operators"),
        ([], "xnnpack", "factor is required"),
    ],
)
def test_external_library_serves_only_if_it_agrees(serve, library, given, delegate, why):
    executor = serve(sample_graph(), tuned=True, delegate_library=library, delegate_options=given)
    assert executor.delegate == delegate
    assert why in executor.notes[0]
    assert np.array_equal(answer(executor, IMAGE), 2 * IMAGE)


def test_graph_that_only_the_library_can_run(serve, library, reference_data):
    model = (reference_data / "tflite/graphs/custom_sinh.bin").read_bytes()
    executor = serve(model, True, delegate_library=library, delegate_options=[("factor", "5")])
    assert "serves unchecked" in executor.notes[0]
    assert answer(executor, np.float32([2])) == [10]
    with pytest.raises(InvalidModel, match=r"custom op: Sinh.*factor is required"):
        serve(model, tuned=True, delegate_library=library)


def test_guard_catches_fp16_on_topics(reference_data, tmp_path):
    folder, text = reference_data / "topics/v5", ["espn com"]
    executor = load(folder, LoadOptions(prepared_folder=tmp_path, precision="fp16"))
    assert executor.notes[0].startswith("XNNPACK in fp16 does not serve")
    plain = load(folder, LoadOptions())
    assert executor.classify(text)[0].scores == pytest.approx(
        plain.classify(text)[0].scores, abs=1e-3
    )


def test_reduced_precision_must_keep_a_clear_best_label():
    same = [np.float32([0.9, 0.1])] * 99
    clear, close, turned = np.float32([[0.7, 0.3], [0.51, 0.49], [0.49, 0.51]])
    assert agreement.REDUCED.violation([*same, close], [*same, turned]) is None
    assert "best label" in agreement.REDUCED.violation([*same, clear], [*same, turned])
    assert "average" in agreement.REDUCED.violation([clear], [close])
    assert agreement.REDUCED.violation([clear], [clear * np.nan])


def test_weight_cache_is_written_once_and_serves_any_shape(serve, tmp_path):
    cached(tmp_path, "one", seed=1)
    written = weights_of(tmp_path, "one").stat()
    executor, plain = cached(tmp_path, "one", seed=1), serve(dense_model(1))
    assert executor.notes[0] == CACHE_SERVES
    for count in (5, 1, 3):
        assert answer(executor, ROWS[:count]) == pytest.approx(
            answer(plain, ROWS[:count]), abs=1e-6
        )
    assert weights_of(tmp_path, "one").stat().st_mtime_ns == written.st_mtime_ns


@pytest.mark.parametrize("with_checksums", [False, True])
def test_weight_cache_from_another_model_never_serves(serve, tmp_path, with_checksums):
    cached(tmp_path, "one", seed=1)
    cached(tmp_path, "two", seed=2)
    theirs, ours = weights_of(tmp_path, "two"), weights_of(tmp_path, "one")
    for path in theirs.parent.iterdir() if with_checksums else [theirs]:
        shutil.copy(path, ours.parent)

    executor = cached(tmp_path, "one", seed=1)
    # Checksums have the file made again. Where they are fooled, the answers give it away.
    assert ("disagrees" if with_checksums else CACHE_SERVES) in executor.notes[0]
    assert answer(executor, ROWS) == pytest.approx(answer(serve(dense_model(1)), ROWS), abs=1e-6)


def test_cache_that_cannot_be_written_costs_only_the_weight_cache(tmp_path):
    (tmp_path / "one.prepared").write_text("A file, where the folder should be.")
    executor = cached(tmp_path, "one", seed=1)
    assert "weight cache does not serve" in executor.notes[0]
    assert "File exists" in executor.notes[0]
    assert answer(executor, ROWS).shape == (5, 4)


@pytest.mark.parametrize("make", [tiny.bert_classifier, tiny.word_vector_classifier])
def test_classifiers_take_the_weight_cache(serve, make):
    executor = serve(make(), tuned=True, weight_cache=True)
    assert executor.notes[0] == CACHE_SERVES
    (result,), (plain,) = executor.classify(["good " * 99]), serve(make()).classify(["good " * 99])
    assert result.scores == pytest.approx(plain.scores, abs=1e-6)


@pytest.mark.parametrize(
    ("weight_cache", "unwanted"), [(None, "targets.runtimes.litert.compiled"), (True, "ml_dtypes")]
)
def test_loads_import_nothing_slow(tmp_path, weight_cache, unwanted):
    (tmp_path / "model").write_bytes(tiny.word_vector_classifier())
    script = f"""
import pathlib, sys
from targets import executor, tflite
root = pathlib.Path({str(tmp_path)!r})
tflite.load(root / "model", executor.LoadOptions(prepared_folder=root, weight_cache={weight_cache}))
sys.exit({unwanted!r} in sys.modules)"""
    assert subprocess.run([sys.executable, "-c", script]).returncode == 0
