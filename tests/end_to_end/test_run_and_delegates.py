"""`guide run`, `guide delegates` and `guide bench`, and delegates in a real daemon."""

import json
import os
import tomllib

import numpy as np
import pytest

from guide import UnsupportedTask
from targets.tflite.sample import sample_graph
from tests.support.prerequisites import require
from tests.test_targets.delegate_library import compile_scaling_delegate
from tools import tiny_models as tiny

IMAGE = np.arange(256, dtype=np.float32).reshape(1, 8, 8, 4)


def served(daemon, name, model):
    daemon.drop(f"{name}.tflite", model)
    return daemon.wait_until(name, lambda target: target.version)


def doubles(daemon, name):
    return np.array_equal(daemon.client.run(name, [IMAGE]).outputs["y"], 2 * IMAGE)


def test_run_reads_and_writes_files(shared_daemon, tmp_path):
    served(shared_daemon, "double", sample_graph())
    np.save(tmp_path / "in.npy", np.asfortranarray(IMAGE))
    shared_daemon.guide("run", "double", "x=in.npy", "-o", "out.npz", cwd=tmp_path, check=True)
    assert np.array_equal(np.load(tmp_path / "out.npz")["y"], 2 * IMAGE)

    piped = shared_daemon.guide("run", "double", input=json.dumps(IMAGE.astype(int).tolist()))
    assert json.loads(piped.stdout) == {"y": (2 * IMAGE).tolist()}
    wrong = shared_daemon.guide("run", "double", input="[1]")
    assert (wrong.returncode, wrong.stdout) == (1, "")
    assert "takes x (float32 [1, 8, 8, 4])" in wrong.stderr
    with pytest.raises(UnsupportedTask):
        shared_daemon.client.classify("double", "hello")


def test_bench_prints_a_config_file(shared_daemon):
    served(shared_daemon, "mood", tiny.word_vector_classifier())
    one_core = {min(os.sched_getaffinity(0))}
    printed = shared_daemon.guide(
        "bench", "mood", "--seconds=0", preexec_fn=lambda: os.sched_setaffinity(0, one_core)
    ).stdout
    best = tomllib.loads(printed)["targets"]["mood"]
    assert best["num_threads"] == 1
    assert all(f"# {name} " in printed for name in ("xnnpack", "none", best["delegate"]))


def test_library_serves_and_its_crash_costs_only_itself(home, tmp_path):
    home.configure(f"""
        [defaults]
        delegate_library = "{compile_scaling_delegate(tmp_path)}"
        [targets.crashing]
        delegate_options = {{ factor = "crash" }}
        [targets.sound]
        delegate_options = {{ factor = 2 }}
    """)
    home.start()
    assert served(home, "sound", sample_graph()).delegate == "external"
    crashing = served(home, "crashing", sample_graph())
    assert crashing.delegate == "xnnpack"
    assert any("crashed" in note for note in crashing.notes)
    assert doubles(home, "sound")
    assert doubles(home, "crashing")

    listed = json.loads(home.guide("delegates", "--json").stdout)["delegates"]
    works = [(each["delegate"], each["works"]) for each in listed]
    assert {("xnnpack", True), ("none", True), ("nnapi", False), ("external", True)} <= set(works)


def test_gpu_runs_what_it_can_and_leaves_the_rest(home, reference_data):
    prefix = os.environ.get("GUIDE_TEST_LAVAPIPE")
    require(prefix, "no software GPU: set GUIDE_TEST_LAVAPIPE (see docs/delegates.md)")
    home.environment |= {
        "VK_DRIVER_FILES": f"{prefix}/share/vulkan/icd.d/lvp_icd.{os.uname().machine}.json",
        "LD_LIBRARY_PATH": f"{prefix}/lib",
    }
    home.configure('delegate = "npu, gpu"')
    home.start()
    assert served(home, "double", sample_graph()).delegate == "gpu"
    assert doubles(home, "double")

    topics = served(home, "topics", reference_data / "topics/v5/model.tflite")
    assert topics.delegate == "xnnpack"
    assert any(note.startswith("Delegate gpu does not serve") for note in topics.notes)
    assert home.client.classify("topics", "espn com").categories[0].label == "243"
