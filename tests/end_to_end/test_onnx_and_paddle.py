from itertools import groupby

import numpy as np
import pytest

from guide import EmptyOrInvalidInput
from tests.support.onnx_graphs import product

PADDLE_GOLDENS = [
    *("face__arm", "lac__arm_meta0", "mask__arm", "mask__arm_meta0", "ocr_cls__arm"),
    *("ocr_cls__opencl", "ocr_cls__pd", "ocr_cls__x86", "ocr_cls__x86_combined"),
    *("ocr_cls__x86_w8", "ocr_cls_int8__arm", "ocr_det__pd", "ocr_det__x86", "rnet__pd"),
    *("rnet__x86_meta1", "rnet__x86_perfile", "rnet__x86_w16"),
]


def serve(daemon, name, model):
    daemon.drop(name, model)
    return daemon.wait_until(name.partition(".")[0], lambda t: t.version or t.problem)


@pytest.mark.parametrize("name", PADDLE_GOLDENS)
def test_paddle_goldens_through_the_socket(shared_daemon, reference_data, name):
    golden = np.load(reference_data / "paddle" / "golden" / f"{name}.npz")
    model = reference_data / "paddle" / str(golden["model"])
    shared_daemon.client.add(name, model)
    lod = [golden["input_0_lod"].tolist()] if "input_0_lod" in golden else None

    result = shared_daemon.client.run(name, [golden["input_0"]], lod=lod and {0: lod})

    expected = [golden[key] for key in sorted(golden) if key.startswith("output_")]
    for output, wanted in zip(result.outputs.values(), expected, strict=True):
        np.testing.assert_allclose(output, wanted, rtol=0, atol=1e-4, strict=True)
    assert list(result.lod.values()) == ([lod] if lod else [])


@pytest.mark.parametrize("network", ["lcnet3", "ocr_cls3", "ocr_det3"])
def test_paddle_3_goldens_through_the_socket(shared_daemon, reference_data, network):
    shared_daemon.client.add(network, reference_data / "paddle3" / network)
    goldens = list(map(np.load, reference_data.glob(f"paddle3/golden/{network}__*.npz")))
    assert goldens
    for golden in goldens:
        [output] = shared_daemon.client.run(network, [golden["input_0"]]).outputs.values()
        np.testing.assert_allclose(output, golden["output_0"], rtol=0, atol=1e-4, strict=True)


def test_the_int8_recogniser_reads_its_words(shared_daemon, reference_data):
    folder = reference_data / "paddle3" / "ocr_rec_int8"
    characters = ["", *(folder / "ppocr_keys_v1.txt").read_text("utf-8").splitlines(), " "]
    shared_daemon.client.add("recogniser", folder / "arm.nb")
    for picture, word in {"hello": "Hello", "paddle": "Paddle2026"}.items():
        golden = np.load(folder.parent / "golden" / f"ocr_rec_int8__arm_{picture}.npz")
        [output] = shared_daemon.client.run("recogniser", [golden["input_0"]]).outputs.values()
        assert "".join(characters[best] for best, _ in groupby(output[0].argmax(axis=1))) == word
        np.testing.assert_allclose(output, golden["output_0"], rtol=0, atol=0.02, strict=True)


def test_inspect_shows_operators_and_their_kernels(home, reference_data):
    shown = home.guide("model", "inspect", reference_data / "paddle/ocr_cls_int8/arm.nb").stdout
    assert "depthwise_conv2d/int8_out/arm/int8/NCHW" in shown


def test_an_onnx_folder_with_external_data_serves_through_run(shared_daemon):
    weight = np.arange(6, dtype=np.float32).reshape(2, 3)
    files = {"model.onnx": product(weight, location="w.bin"), "w.bin": weight.tobytes()}
    assert serve(shared_daemon, "product", files).executor == "OnnxModelExecutor"
    x = np.ones((4, 2), np.float32)
    np.testing.assert_array_equal(
        shared_daemon.client.run("product", {"x": x}).outputs["y"], x @ weight
    )
    with pytest.raises(EmptyOrInvalidInput, match=r"x \(float32 \[-1, 2\]\)"):
        shared_daemon.client.run("product", [x.T])
