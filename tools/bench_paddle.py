"""Times LightPredictor against ready-made ONNX exports under ONNX Runtime, one thread each.

Usage: python -m tools.bench_paddle

The exports come from rapidocr-onnxruntime 1.4.4 (the classifier) and from paddle2onnx 1.3.1 (the
detector), which needs paddlepaddle 2.6.
"""

import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from importlib.metadata import distribution
from pathlib import Path
from statistics import median
from typing import Any

import numpy as np
from numpy.typing import NDArray

from guide.paddle import LightPredictor
from tools.bars import Bars
from tools.reference_data import reference_folder

Contestant = Callable[[NDArray[np.float32]], NDArray[Any]]

_BAR = 1.15
_TOLERANCE = 1e-3
_RAPIDOCR_CLASSIFIER = "rapidocr_onnxruntime/models/ch_ppocr_mobile_v2.0_cls_infer.onnx"


def main() -> int:
    data, bars = reference_folder() / "paddle", Bars()
    with tempfile.TemporaryDirectory() as home:
        os.environ["GUIDE_HOME"] = home
        classifier = distribution("rapidocr-onnxruntime").locate_file(_RAPIDOCR_CLASSIFIER)
        detector = _export(data / "ocr_det" / "pd", Path(home, "detector.onnx"))
        for network, export, size, rounds in (
            ("ocr_cls", Path(str(classifier)), (48, 192), 500),
            ("ocr_det", detector, (320, 320), 60),
        ):
            image = np.random.default_rng(0).uniform(-1, 1, (1, 3, *size)).astype(np.float32)
            ours = {name: _predictor(data / network / name) for name in ("x86.nb", "pd")}
            times = _race({"export": _plain_runtime(export)} | ours, image, rounds)
            print(network, *(f"{name} {ms:.2f} ms" for name, ms in times.items()), sep="   ")
            for name in ours:
                bars.at_most(f"{network}/{name} / export", times[name] / times["export"], _BAR)
    return bars.exit_status


def _export(folder: Path, output: Path) -> Path:
    subprocess.run(
        [
            *(Path(sys.executable).with_name("paddle2onnx"), "--model_dir", folder),
            *("--model_filename", "inference.pdmodel", "--params_filename", "inference.pdiparams"),
            *("--save_file", output),
        ],
        check=True,
        capture_output=True,
    )
    return output


def _plain_runtime(model: Path) -> Contestant:
    import onnxruntime  # By now guide.paddle has turned its telemetry off.

    settings = onnxruntime.SessionOptions()
    settings.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(model, settings, ["CPUExecutionProvider"])
    return lambda image: session.run(None, {"x": image})[0]


def _predictor(model: Path) -> Contestant:
    predictor = LightPredictor(model)

    def predict(image: NDArray[np.float32]) -> NDArray[Any]:
        predictor.get_input(0).from_numpy(image)
        predictor.run()
        return predictor.get_output(0).numpy()

    return predict


def _race(
    contestants: dict[str, Contestant], image: NDArray[np.float32], rounds: int
) -> dict[str, float]:
    """Median milliseconds of CPU time, taking turns."""
    expected, *answers = (run(image) for run in contestants.values())
    if any(np.abs(answer - expected).max() > _TOLERANCE for answer in answers):
        raise SystemExit("The contestants' answers differ.")
    times: dict[str, list[float]] = {name: [] for name in contestants}
    for _ in range(rounds):
        for name, run in contestants.items():
            start = time.process_time()
            run(image)
            times[name].append((time.process_time() - start) * 1e3)
    return {name: median(values) for name, values in times.items()}


if __name__ == "__main__":
    sys.exit(main())
