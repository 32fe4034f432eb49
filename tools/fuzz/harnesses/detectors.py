"""Language detectors: Chrome's and MediaPipe's graphs, and Android's flatbuffer."""

from collections.abc import Iterator
from pathlib import Path

from targets import memory_image
from targets.errors import InvalidModel
from targets.executor import LoadOptions
from targets.tflite import detector
from targets.tflite.detector.executor import DetectorExecutor
from targets.tflite.format.model_file import ModelFile
from tools.fuzz.harness import Harness, require_plain
from tools.tiny_detectors import Recipe, detector_graph
from tools.tiny_images import make_network
from tools.tiny_lang_id import NGRAMS, SCRIPTS, lang_id_model, network_fields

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


def _check_lang_id(data: bytes, folder: Path) -> None:
    (path := folder / "lang_id.model").write_bytes(data[:4].ljust(4) + b"SM00" + data[8:])
    require_plain(memory_image.describe(path))
    memory_image.load(path, LoadOptions()).capabilities["classify"](_TEXTS)


def _lang_ids(folder: Path) -> Iterator[bytes]:
    """Mostly without the checksum, which would stop every mutation."""
    for detector_name in ("approx-unicode-script-detector", "tiny-script-detector"):
        for is_quantised in (True, False):
            network = make_network([(3, 2), (9, 1)], [1, 1], [2, 2], quantise=is_quantised)
            fields = network_fields(network)
            if is_quantised:
                fields[0][0][0] |= {2: 2, 4: network.tables[0].values[:, 0].copy()}
            functions = NGRAMS.format(3, 2), SCRIPTS.format(detector_name, 9)
            parameters = {
                "language_identifier_features": ";".join(functions),
                "language_identifier_embedding_names": "a;b",
                "language_identifier_embedding_dims": "2;1",
                "supported_languages": "en,fr",
                "per_lang_reliability_thresholds": "en=0.6",
                "lang_id_lowercase_input": "true",
            }
            yield lang_id_model(fields, parameters, has_crc=False)
    yield lang_id_model(fields, parameters)


DETECTOR = Harness(check=_check_graph, refusals=(InvalidModel,), seeds=_graphs)
LANG_ID = Harness(check=_check_lang_id, refusals=(InvalidModel,), seeds=_lang_ids)
