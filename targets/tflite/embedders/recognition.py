"""Tells a text embedder from a classifier that has no labels. Metadata has no field for that."""

import math
import re
from enum import Enum, auto
from typing import TYPE_CHECKING

from targets.tflite.format.metadata import Metadata
from targets.tflite.format.model_file import ModelFile

if TYPE_CHECKING:
    from targets.tflite.edit.graph import Graph

_FEWEST_DIMENSIONS = 16
"""MediaPipe's smallest embedder has this many, and most classifiers have fewer classes."""
_SCORE_NAME = re.compile("prob|score|logit|softmax|sigmoid|class|label|predict", re.IGNORECASE)
_EMBEDDING_NAME = re.compile("embed|encoding|poole[dr]", re.IGNORECASE)
_GIVE_SCORES = {"SOFTMAX", "LOG_SOFTMAX", "LOGISTIC"}
_KEEP_MEANING = {"CAST", "DEQUANTIZE", "EXPAND_DIMS", "LOG", "QUANTIZE", "RESHAPE", "SQUEEZE"}


class Output(Enum):
    SCORES = auto()
    EMBEDDING = auto()
    LIKELY_EMBEDDING = auto()
    """Many numbers that are no probabilities. They could also be the logits of many classes."""


def read_graph(model: ModelFile) -> "Graph":
    from targets.tflite.writer.source import SourceModel  # Slow to import, and seldom needed.

    return SourceModel.parse(model.file.read()).graph(0)


def why_not_one_vector(graph: "Graph") -> str | None:
    outputs = graph.subgraph.outputs
    if len(outputs) != 1:
        return (
            f"it has {len(outputs)} outputs, and Embed gives one vector. "
            "Keep the one that you want, with `guide model extract`."
        )
    if any(size != 1 for size in graph.shape(outputs[0])[:-1]):
        return (
            f"its output is {list(graph.signature(outputs[0]))}, not one row of scores or one "
            "vector. Export the model with its pooling or its classification head."
        )
    return None


def kind_of_output(graph: "Graph", metadata: Metadata) -> Output:
    """Of a text model. It gives scores if any one of its outputs does."""
    if metadata.promises_scores:
        return Output.SCORES
    described = {at: each.name for at, each in enumerate(metadata.outputs)}
    kinds = {
        _kind(graph, tensor, described.get(at, ""))
        for at, tensor in enumerate(graph.subgraph.outputs)
    }
    return next((kind for kind in Output if kind in kinds), Output.SCORES)


def _kind(graph: "Graph", tensor: int, name_in_metadata: str) -> Output:
    last = _last_operator(graph, tensor)
    if last in _GIVE_SCORES or not _holds_fractions(graph, tensor):
        return Output.SCORES
    # A converter names a tensor after every layer around it, so only the last part counts.
    for name in (name_in_metadata, *_names_in_graph(graph, tensor)):
        own_name = name.rpartition("/")[2]
        if _SCORE_NAME.search(own_name):
            return Output.SCORES
        if _EMBEDDING_NAME.search(own_name):
            return Output.EMBEDDING
    if last == "L2_NORMALIZATION":
        return Output.EMBEDDING
    is_wide = math.prod(graph.shape(tensor)) >= _FEWEST_DIMENSIONS
    return Output.LIKELY_EMBEDDING if is_wide else Output.SCORES


def _last_operator(graph: "Graph", tensor: int) -> str | None:
    for operator in reversed(graph.operators):
        if tensor in operator.outputs:
            if (kind := graph.kind(operator)) not in _KEEP_MEANING or not operator.inputs:
                return kind
            tensor = operator.inputs[0]
    return None


def _holds_fractions(graph: "Graph", tensor: int) -> bool:
    scales = getattr(graph.tensors[tensor].quantization, "scale", None)
    return "float" in graph.dtype_name(tensor) or (scales is not None and len(scales) > 0)


def _names_in_graph(graph: "Graph", tensor: int) -> list[str]:
    in_signatures = [
        (entry.name or b"").decode(errors="replace")
        for signature in graph.model.signatureDefs or ()
        for entry in signature.outputs or ()
        if signature.subgraphIndex == 0 and entry.tensorIndex == tensor
    ]
    return [*in_signatures, graph.name(tensor)]
