"""Small language detectors with random weights, built like Chrome's and like MediaPipe's."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from ai_edge_litert import schema_py_generated as schema
from flatbuffers import flexbuffers

from targets.tflite.edit import metadata_writer
from targets.tflite.edit.builder import GraphBuilder
from targets.tflite.edit.graph import Graph, options
from targets.tflite.edit.packing import pack

LABELS = ("unknown", "en", "iw", "zh")


@dataclass(frozen=True, kw_only=True)
class Recipe:
    bits: int | None = 4
    """Of a table's values, where 32 is float. None gives MediaPipe's k-means tables."""
    lengths: Sequence[int] = (1, 3)
    vocabulary: int = 23
    hashing: Mapping[str, Any] = field(default_factory=lambda: {"seed": 7})
    """NGramHash's other options."""
    hidden: Sequence[int] = (12,)
    activation: int = schema.ActivationFunctionType.RELU
    weights: str = "int8"
    """Or `int8 by row`, or `float`."""
    is_asymmetric: bool = True
    beta: float = 1.0
    labels: Sequence[str] | None = LABELS
    """Given out by the graph, with the threshold, as Chrome's does."""
    threshold: float = 0.4


def detector_graph(recipe: Recipe) -> Graph:
    build = _Builder(recipe)
    count = len(recipe.lengths)
    hashing = {"ngram_lengths": recipe.lengths, "vocab_sizes": [recipe.vocabulary] * count}
    text = build.input("text", (1,), bytes)
    ids = build.custom("NGramHash", [text], (1, count, -1), hashing | dict(recipe.hashing), "int32")
    rows = [build.tensor((1, -1), "int32") for _ in range(count)]
    build.graph.add_operator("UNPACK", [ids], rows, options("Unpack", num=count, axis=1))
    means = list(map(build.lookup, rows))
    x = build.concatenate(means, 1) if count > 1 else means[0]
    for units in recipe.hidden:
        x = build.dense(x, units, recipe.activation)
    logits = build.dense(x, len(recipe.labels or LABELS), schema.ActivationFunctionType.NONE)
    scores = build.op("SOFTMAX", [logits], settings=options("Softmax", beta=recipe.beta))
    if recipe.labels is None:
        return build.finish(scores)
    return build.finish(scores, build.strings(recipe.labels), build.floats(recipe.threshold))


def with_metadata(graph: Graph, labels: Sequence[str] = LABELS) -> bytes:
    """As MediaPipe's is packed."""
    metadata = metadata_writer.classifier_metadata({2: [{0: "text"}]}, has_labels=True)
    return pack(graph, metadata, [], labels)


def custom_options(values: Mapping[str, Any]) -> bytes:
    """Lists become typed vectors, which is all that the original operators read."""
    builder = flexbuffers.Builder()
    with builder.Map():
        for key, value in values.items():
            builder.Key(key)
            is_list = isinstance(value, list | tuple)
            (builder.TypedVectorFromElements if is_list else builder.Add)(value)
    return bytes(builder.Finish())


class _Builder(GraphBuilder):
    def __init__(self, recipe: Recipe) -> None:
        super().__init__()
        self._recipe, self._random = recipe, np.random.default_rng(0)

    def custom(
        self,
        name: str,
        inputs: Sequence[int],
        shape: Sequence[int],
        settings: Mapping[str, Any],
        dtype: str = "float32",
    ) -> int:
        codes, custom = self.graph.model.operatorCodes, schema.BuiltinOperator.CUSTOM
        codes.append(schema.OperatorCodeT(custom, name, builtinCode=custom))
        result = self.tensor(shape, dtype)
        operator = schema.OperatorT(len(codes) - 1, list(inputs), [result])
        operator.customOptions = list(custom_options(settings))
        self.graph.subgraph.operators.append(operator)
        return result

    def lookup(self, ids: int) -> int:
        rows, bits = self._recipe.vocabulary + 1, self._recipe.bits
        if bits is None:
            codes = self.graph.add_constant(self._random.integers(0, 9, (rows, 2)), np.uint8)
            codebook = self.floats(self._random.normal(0, 3, (9, 3)))
            return self.custom("KmeansEmbeddingLookup", [ids, codes, codebook], (1, 6), {})
        words = self._random.integers(0, 2**32, (rows, 2), np.uint32).view(np.float32)
        table = self.floats(self._random.normal(0, 3, (rows, 2)) if bits == 32 else words)
        # Tables on one scale would give the first layer exact halves, which runtimes round apart.
        inputs = [ids, table, *map(self.floats, self._random.uniform(3, 6, 2) * [-1, 1])]
        settings = {"is_quantized": bits < 32, "num_precision_bits": bits}
        return self.custom("EmbeddingLookup", inputs, (1, 64 // bits), settings)

    def dense(self, x: int, units: int, activation: int) -> int:
        width, kind = self.shape(x)[-1], self._recipe.weights
        integers = self._random.integers(-127, 128, (units, width))
        scales = self._random.uniform(1, 2, units if kind == "int8 by row" else 1) / 80 / width**0.5
        if kind == "float":
            matrix = self.floats(integers * scales)
        else:
            matrix = self.graph.add_constant(integers, np.int8)
            self.graph.tensors[matrix].quantization = schema.QuantizationParametersT(
                scale=scales.tolist(), zeroPoint=[0] * len(scales)
            )
        settings = options(
            "FullyConnected",
            fusedActivationFunction=activation,
            asymmetricQuantizeInputs=self._recipe.is_asymmetric,
        )
        bias = self.floats(self._random.normal(0, 0.1, units))
        return self.op("FULLY_CONNECTED", [x, matrix, bias], (1, units), settings)

    def strings(self, items: Sequence[str]) -> int:
        encoded = [item.encode() for item in items]
        ends = np.cumsum([4 * (len(items) + 2), *map(len, encoded)])
        content = np.array([len(items), *ends], "<i4").tobytes() + b"".join(encoded)
        tensor = self.graph.add_constant(np.frombuffer(content, np.uint8))
        self.graph.tensors[tensor].type = schema.TensorType.STRING
        self.graph.set_shape(tensor, [len(items)])
        return self.op("RESHAPE", [tensor, self.ints([len(items)])], dtype=bytes)
