"""Operators and whole networks, against what paddlepaddle computed: see tools/record_paddle.py."""

import numpy as np
import pytest

from targets import families
from targets.executor import LoadOptions
from targets.tensors import Tensor
from tools.paddle_cases import CASES, RECORDING

NETWORKS = ["mobilenet_v1", "mobilenet_v2", "mobilenet_v3", "resnet", "crnn_lstm", "crnn_gru"]


@pytest.fixture(scope="module")
def recording():
    with np.load(RECORDING) as archive:
        yield archive


@pytest.mark.parametrize("name", [*CASES, *NETWORKS])
def test_agrees_with_paddlepaddle(name, recording, tmp_path):
    def recorded(kind):
        return [recording[key] for key in recording.files if key.startswith(f"{name}/{kind}")]

    (tmp_path / "model.pdmodel").write_bytes(recording[f"{name}/program"].tobytes())
    (tmp_path / "model.pdiparams").write_bytes(recording[f"{name}/weights"].tobytes())
    lod = [CASES[name].lod] if name in CASES and CASES[name].lod else None

    executor = families.load(tmp_path, LoadOptions())
    outputs = executor.run([Tensor(array, lod=lod) for array in recorded("input")])

    for output, expected in zip(outputs, recorded("output"), strict=True):
        np.testing.assert_allclose(output.array, expected, rtol=1e-5, atol=1e-5, strict=True)
        assert output.lod == lod
