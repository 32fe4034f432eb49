"""Language detectors: Chrome's and MediaPipe's graphs, with their operators' options."""

from collections.abc import Iterator
from pathlib import Path

from targets.errors import InvalidModel
from targets.executor import LoadOptions
from targets.tflite import detector
from targets.tflite.detector.executor import DetectorExecutor
from targets.tflite.format.model_file import ModelFile
from tools.fuzz.harness import Harness
from tools.tiny_detectors import Recipe, detector_graph

_TEXTS = ["Long enough to be judged, with ελληνικά and 漢字. " * 3, "?"]


def _check_graph(data: bytes, folder: Path) -> None:
    if not detector.recognise(data):
        raise InvalidModel("It is for LiteRT to judge.")
    (path := folder / "model.tflite").write_bytes(data)
    DetectorExecutor(ModelFile.read(path), LoadOptions()).classify(_TEXTS)


def _graphs(folder: Path) -> Iterator[bytes]:
    hashing = {"seed": 1, "max_splits": 9, "lowercase_input": False}
    for bits, weights in ((4, "int8"), (32, "float"), (None, "int8 by row")):
        recipe = Recipe(bits=bits, weights=weights, vocabulary=2, hidden=[2], hashing=hashing)
        yield detector_graph(recipe).serialise()


DETECTOR = Harness(check=_check_graph, refusals=(InvalidModel,), seeds=_graphs)
