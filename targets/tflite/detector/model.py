"""Follows a detector's graph back from its scores, and refuses whatever it does not know.

NGramHash ─► UNPACK ─► lookups ─► CONCATENATION ─► FULLY_CONNECTED … ─► SOFTMAX
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from targets.embedding_networks import DEFAULT_THRESHOLD
from targets.flatbuffer import DamagedFlatbuffer
from targets.tflite.detector import NGRAM_HASH
from targets.tflite.detector.dialects import CHROME, MEDIAPIPE, Dialect
from targets.tflite.detector.graph import ABSENT, Graph, Operator, Option, unsupported
from targets.tflite.detector.layers import Layer
from targets.tflite.detector.network import Lookup, Network, linear_codebook
from targets.tflite.detector.ngrams import NGramOptions
from targets.tflite.format.metadata import Metadata

_LINEAR, _KMEANS = "EmbeddingLookup", "KmeansEmbeddingLookup"
_DIALECTS = {_LINEAR: CHROME, _KMEANS: MEDIAPIPE}
_KNOWN = (
    NGRAM_HASH,
    "UNPACK",
    *_DIALECTS,
    "CONCATENATION",
    "FULLY_CONNECTED",
    "SOFTMAX",
    "RESHAPE",
)
_ACTIVATIONS = {0: (-np.inf, np.inf), 1: (0, np.inf), 2: (-1, 1), 3: (0, 6)}
"""None, RELU, RELU_N1_TO_1 and RELU6, as the limits of their outputs."""

# These bound the memory that one window takes.
_MOST_SPLITS = 4096
_LONGEST_NGRAM = 64
_WIDEST = 8192
_MOST_LAYERS = _MOST_LOOKUPS = 64


@dataclass(frozen=True, kw_only=True)
class Detector:
    dialect: Dialect
    ngrams: NGramOptions
    network: Network
    scores_output: int
    """Which of the graph's outputs."""
    graph_labels: Sequence[str] | None
    threshold: float

    def labels(self, packed: Sequence[str] | None) -> list[str]:
        """Those packed in the file, else those that the graph gives out, else none."""
        own = packed or self.graph_labels or ()
        return [self.dialect.renamed_labels.get(label, label) for label in own]


def read_detector(data: bytes | memoryview, metadata: Metadata) -> Detector:
    """The tables are views of `data`, which `recognise` has accepted. Raises InvalidModel."""
    try:
        with np.errstate(all="ignore"):
            return _Reader(Graph(memoryview(data)), metadata).detector()
    except DamagedFlatbuffer:
        raise unsupported("its graph is truncated or damaged") from None


class _Reader:
    def __init__(self, graph: Graph, metadata: Metadata) -> None:
        self._graph, self._metadata = graph, metadata
        operators = self._graph.operators
        if unknown := sorted({each.kind for each in operators}.difference(_KNOWN)):
            raise unsupported(f"it has operators that are not supported: {', '.join(unknown[:8])}")
        lookups = {each.kind for each in operators}.intersection(_DIALECTS)
        if len(lookups) != 1:
            raise unsupported(f"it needs either {_LINEAR} or {_KMEANS} operators, and not both")
        self._dialect = _DIALECTS[lookups.pop()]
        self._makers = {tensor: each for each in operators for tensor in each.outputs}
        if len(self._makers) != sum(len(each.outputs) for each in operators):
            raise unsupported("one of its tensors is written twice")

    def detector(self) -> Detector:
        outputs = self._graph.outputs
        places = [place for place, each in enumerate(outputs) if self._kind(each) == "SOFTMAX"]
        if len(places) != 1:
            raise unsupported(f"{len(places)} of its outputs come from a SOFTMAX, instead of 1")
        softmax = self._maker(outputs[places[0]], "SOFTMAX", inputs=1)
        if not 0 < (beta := softmax.real_option(0)) < np.inf:
            raise unsupported(f"its SOFTMAX has a beta of {beta}")

        tensor, layers = softmax.inputs[0], list[Layer]()
        while not layers or self._kind(tensor) == "FULLY_CONNECTED":
            if len(layers) == _MOST_LAYERS:
                raise unsupported(f"it has more than {_MOST_LAYERS} layers")
            operator = self._maker(tensor, "FULLY_CONNECTED")
            layers.insert(0, self._layer(operator))
            tensor = operator.inputs[0]

        ngrams, unpacked = self._ngrams()
        parts = [self._maker(each, *_DIALECTS) for each in self._joined(tensor)]
        network = Network([self._lookup(each, ngrams, unpacked) for each in parts], layers, beta)
        _check_widths(network)
        return Detector(
            dialect=self._dialect,
            ngrams=ngrams,
            network=network,
            scores_output=places[0],
            graph_labels=self._labels(),
            threshold=self._threshold(places[0]),
        )

    def _kind(self, tensor: int) -> str:
        return self._makers[tensor].kind if tensor in self._makers else "no operator"

    def _maker(self, tensor: int, *kinds: str, inputs: int | None = None) -> Operator:
        """The operator that gives a float tensor."""
        if (kind := self._kind(tensor)) not in kinds:
            raise unsupported(f"it has {kind} where {' or '.join(kinds)} belongs")
        if (found := self._graph.type_of(tensor)) != "float32":
            raise unsupported(f"the output of its {kind} is {found}, not float32")
        return _with_inputs(self._makers[tensor], inputs) if inputs else self._makers[tensor]

    def _only(self, kind: str) -> Operator:
        found = [each for each in self._graph.operators if each.kind == kind]
        if len(found) != 1:
            raise unsupported(f"it has {len(found)} {kind} operators, instead of 1")
        return _with_inputs(found[0], 1)

    def _ngrams(self) -> tuple[NGramOptions, list[int]]:
        """With the tensor that holds each length's rows."""
        graph, hasher, unpack = self._graph, self._only(NGRAM_HASH), self._only("UNPACK")
        if hasher.inputs != graph.inputs or graph.type_of(hasher.inputs[0]) != "string":
            raise unsupported(f"its input is not one string that goes straight to {NGRAM_HASH}")
        given = hasher.custom_options(
            "seed", "ngram_lengths", "vocab_sizes", "max_splits", "lowercase_input"
        )
        lengths = _numbers(given, "ngram_lengths", _LONGEST_NGRAM)
        sizes = _numbers(given, "vocab_sizes", 2**31 - 1)
        if len(lengths) != len(sizes):
            raise unsupported(f"it has {len(lengths)} ngram_lengths and {len(sizes)} vocab_sizes")
        counts = {len(lengths), len(unpack.outputs), unpack.option(0, "i")}
        if unpack.inputs != hasher.outputs or len(counts) > 1 or unpack.option(1, "i") % 3 != 1:
            raise unsupported(f"its UNPACK does not part the output of {NGRAM_HASH} by length")
        options = NGramOptions(
            seed=_number(given, "seed", 0, -(2**63), 2**64 - 1) % 2**64,
            lengths=lengths,
            vocabulary_sizes=sizes,
            max_splits=_number(given, "max_splits", 128, 1, _MOST_SPLITS),
            lowercases=bool(_number(given, "lowercase_input", True, 0, 1)),
        )
        return options, unpack.outputs

    def _joined(self, tensor: int) -> list[int]:
        if self._kind(tensor) != "CONCATENATION":
            return [tensor]
        operator = self._maker(tensor, "CONCATENATION")
        if operator.option(0, "i") not in (1, -1) or operator.option(1, "b"):
            raise unsupported("its CONCATENATION has an activation, or an axis other than 1")
        if len(operator.inputs) > _MOST_LOOKUPS:
            raise unsupported(f"it has more than {_MOST_LOOKUPS} lookups")
        return operator.inputs

    def _lookup(self, operator: Operator, ngrams: NGramOptions, unpacked: list[int]) -> Lookup:
        read = self._linear_table if operator.kind == _LINEAR else self._kmeans_table
        table, codebook = read(operator)
        if operator.inputs[0] not in unpacked:
            raise unsupported(f"the rows of its {operator.kind} do not come from UNPACK")
        ngram = unpacked.index(operator.inputs[0])
        if len(table) <= (size := ngrams.vocabulary_sizes[ngram]):
            raise unsupported(f"a table has {len(table)} rows, and vocab_sizes needs {size + 1}")
        _finite(table if codebook is None else codebook, "a table")
        return Lookup(ngram, table, codebook)

    def _linear_table(self, operator: Operator) -> tuple[NDArray[Any], NDArray[Any] | None]:
        _, words, *limits = _with_inputs(operator, 4).inputs
        given = operator.custom_options("is_quantized", "num_precision_bits")
        if not _number(given, "is_quantized", False, 0, 1):
            return self._graph.array(words, "a table", "float32", 2), None
        table = self._graph.array(words, "a table", "float32 or int32", 2)
        if (bits := _number(given, "num_precision_bits", 0, 2, 16)) not in (2, 4, 8, 16):
            raise unsupported(f"its num_precision_bits is {bits}, not 2, 4, 8 or 16")
        ends = [self._graph.array(each, "a table's limit", "float32", None) for each in limits]
        least, greatest = map(np.float32, ends)
        if not least < greatest:
            raise unsupported(f"a table's values go from {least} to {greatest}")
        return table.view("<u2" if bits == 16 else "u1"), linear_codebook(least, greatest, bits)

    def _kmeans_table(self, operator: Operator) -> tuple[NDArray[Any], NDArray[Any] | None]:
        _, codes, entries = _with_inputs(operator, 3).inputs
        operator.custom_options()
        table = self._graph.array(codes, "a table", "uint8", 2)
        codebook = self._graph.array(entries, "a codebook", "float32", 2)
        if table.max() >= len(codebook):
            raise unsupported(f"a table names entry {table.max()} of {len(codebook)}")
        return table, codebook

    def _layer(self, operator: Operator) -> Layer:
        _, matrix, biases = [*_with_inputs(operator, 2, 3).inputs, ABSENT][:3]
        if (activation := operator.option(0, "b")) not in _ACTIVATIONS:
            raise unsupported(f"a FULLY_CONNECTED has activation {activation}, which is no ReLU")
        if operator.option(1, "b"):
            raise unsupported("a FULLY_CONNECTED has shuffled weights")
        weights = self._graph.array(matrix, "a layer's matrix", "int8 or float32", 2)
        bias = np.zeros(len(weights), np.float32)
        if biases != ABSENT:
            bias = _finite(self._graph.array(biases, "a layer's bias", "float32", 1), "a layer")
        if len(bias) != len(weights):
            raise unsupported(f"a layer has {len(weights)} outputs but {len(bias)} biases")
        limits, is_asymmetric = _ACTIVATIONS[activation], bool(operator.option(3, "B"))
        if weights.dtype == np.float32:
            return Layer(_finite(weights, "a layer"), bias, limits)
        scales, is_plain = self._graph.quantisation(matrix)
        if not is_plain or len(scales) not in (1, len(weights)):
            raise unsupported("an int8 matrix lacks a scale for each row, or has a zero point")
        _finite(scales, "a layer")
        return self._dialect.int8_layer(weights, bias, limits, scales, is_asymmetric)

    def _labels(self) -> list[str] | None:
        for tensor in self._graph.outputs:
            if self._graph.type_of(tensor) == "string":
                if self._kind(tensor) == "RESHAPE":
                    tensor = _with_inputs(self._makers[tensor], 1, 2).inputs[0]
                if self._graph.type_of(tensor) != "string" or not self._graph.is_constant(tensor):
                    raise unsupported("its output of labels is not a constant")
                return self._graph.strings(tensor)
        return None

    def _threshold(self, scores_output: int) -> float:
        """MediaPipe's is in the metadata, and Chrome's is a constant output."""
        graph = self._graph
        found = [
            float(graph.array(tensor, "its constant output", "float32", None))
            for tensor in graph.outputs
            if graph.type_of(tensor) == "float32" and graph.is_constant(tensor)
        ]
        for described in self._metadata.outputs[scores_output : scores_output + 1]:
            if described.asks_for_calibration:
                raise unsupported("its metadata asks for score calibration")
            if described.score_threshold is not None:
                found.insert(0, described.score_threshold)
        if not 0 <= (threshold := next(iter(found), DEFAULT_THRESHOLD)) <= 1:
            raise unsupported(f"its threshold is {threshold}")
        return threshold


def _with_inputs(operator: Operator, *counts: int) -> Operator:
    if len(operator.inputs) not in counts:
        wanted = " or ".join(map(str, counts))
        raise unsupported(f"its {operator.kind} has {len(operator.inputs)} inputs, not {wanted}")
    return operator


def _number(given: dict[str, Option], name: str, default: int, least: int, most: int) -> int:
    value = given.get(name, default)
    if not isinstance(value, int) or not least <= value <= most:
        raise unsupported(f"its {name} is not a whole number from {least} to {most}")
    return value


def _numbers(given: dict[str, Option], name: str, most: int) -> list[int]:
    values = given.get(name)
    if not (isinstance(values, list) and values and all(1 <= each <= most for each in values)):
        raise unsupported(f"its {name} is not a short list of numbers from 1 to {most}")
    return values


def _finite(values: NDArray[Any], role: str) -> NDArray[Any]:
    if not np.isfinite([values.min(), values.max()]).all():
        raise unsupported(f"{role} has values that are not finite")
    return values


def _check_widths(network: Network) -> None:
    width = network.width
    for index, layer in enumerate(network.layers):
        outputs, inputs = layer.weights.shape
        if inputs != width:
            raise unsupported(f"layer {index} takes {inputs} values but is given {width}")
        if max(inputs, outputs) > _WIDEST:
            raise unsupported(f"layer {index} is wider than {_WIDEST} values")
        width = outputs
