"""Describes a TFLite file from its bytes alone, since LiteRT aborts on some valid ones."""

from collections import Counter
from contextlib import suppress
from pathlib import Path
from typing import Any

from targets.errors import InvalidModel
from targets.flatbuffer import DamagedFlatbuffer
from targets.tflite import detector
from targets.tflite.detector.model import read_detector
from targets.tflite.edit.graph import Graph, as_text
from targets.tflite.embedders.passage_files import find_passage_files
from targets.tflite.embedders.recognition import Output, kind_of_output, why_not_one_vector
from targets.tflite.format.metadata import TokenizerKind, read_about
from targets.tflite.format.model_file import packed_lines
from targets.tflite.writer.source import SourceModel, operator_kind

_TEXT_MODELS = {
    TokenizerKind.BERT: "BERT",
    TokenizerKind.SENTENCEPIECE: "SentencePiece BERT",
    TokenizerKind.REGEX: "word-vector",
}


def describe_file(path: Path) -> dict[str, object]:
    """Inputs and outputs are the main subgraph's. Operators are counted over all of them."""
    data = path.read_bytes()
    source = SourceModel.parse(data)
    try:
        about = read_about(data)
    except DamagedFlatbuffer:
        raise InvalidModel("its metadata is damaged. Copy the file again.") from None
    graphs = source.graphs
    main, signatures = graphs[0], source.model.signatureDefs or ()
    operators = Counter(operator_kind(graph, each) for graph in graphs for each in graph.operators)
    return {
        "kind": _kind(source, path.parent),
        "inputs": [_tensor(main, each) for each in main.subgraph.inputs],
        "outputs": [_tensor(main, each) for each in main.subgraph.outputs],
        "operators": dict(operators.most_common()),
        "labels": _labels(source),
        "quantisation": _quantisation(graphs),
        "subgraphs": len(graphs),
        "signatures": {as_text(each.signatureKey): _signature(source, each) for each in signatures},
        "about": about,
        "metadata": [as_text(entry.name) for entry in source.model.metadata],
        "packed_files": list(source.packed_files),
    } | _as_detector(data, source)


def _as_detector(data: bytes, source: SourceModel) -> dict[str, object]:
    """One that cannot serve is described as any other graph, and `check` says why."""
    if detector.recognise(data):
        with suppress(InvalidModel):
            found = read_detector(data, source.metadata)
            kind = f"language detector, as {found.dialect.maker} runs it"
            return {"kind": kind, "labels": found.labels(_labels(source))}
    return {}


def _kind(source: SourceModel, folder: Path) -> str:
    metadata, graph = source.metadata, source.graphs[0]
    if (tokenizer := metadata.any_tokenizer) is None:
        with suppress(InvalidModel):
            if find_passage_files(folder):
                return "passage embedder, as Chrome runs it"
        return "tensor graph"
    if metadata.promises_scores:
        role = "classifier"
    elif metadata.is_cut_at_inner_tensors or why_not_one_vector(graph):
        role = "model"
    else:
        role = "classifier" if kind_of_output(graph, metadata) is Output.SCORES else "embedder"
    return f"{_TEXT_MODELS[tokenizer.kind]} text {role}"


def _tensor(graph: Graph, index: int) -> dict[str, object]:
    described: dict[str, object] = {
        "name": graph.name(index),
        "dtype": graph.dtype_name(index),
        "shape": list(graph.signature(index)),
    }
    if _scale_count(graph, index) == 1:
        quantisation = graph.tensors[index].quantization
        zero_points = () if quantisation.zeroPoint is None else quantisation.zeroPoint
        described["scale"] = float(str(quantisation.scale[0]))  # A float32's shortest spelling.
        described["zero_point"] = int(next(iter(zero_points), 0))
    return described


def _signature(source: SourceModel, signature: Any) -> dict[str, object]:
    graph = source.graph(signature.subgraphIndex)

    def tensors(entries: list[Any] | None) -> list[dict[str, object]]:
        return [
            _tensor(graph, each.tensorIndex) | {"name": as_text(each.name)}
            for each in entries or ()
        ]

    return {
        "subgraph": signature.subgraphIndex,
        "inputs": tensors(signature.inputs),
        "outputs": tensors(signature.outputs),
    }


def _labels(source: SourceModel) -> list[str]:
    for output in source.metadata.outputs:
        if lines := packed_lines(source.packed_files, output.label_file):
            return [line.decode(errors="replace") for line in lines]
    return []


def _quantisation(graphs: list[Graph]) -> str:
    """Such as "int8 weights per channel, int8 activations"."""
    weights, activations = set(), set()
    for graph in graphs:
        for index, tensor in enumerate(graph.tensors):
            dtype, scales = graph.dtype_name(index), _scale_count(graph, index)
            if dtype in ("int32", "int64"):
                continue  # A quantised layer's bias.
            if getattr(tensor.quantization, "details", None):
                weights.add(f"{dtype} weights per block")
            elif graph.is_constant(index) and scales:
                weights.add(f"{dtype} weights per {'channel' if scales > 1 else 'tensor'}")
            elif graph.is_constant(index) and dtype in ("float16", "bfloat16"):
                weights.add(f"{dtype} weights")
            elif scales and "int" in dtype:
                activations.add(f"{dtype} activations")
    return ", ".join([*sorted(weights), *sorted(activations)]) or "none"


def _scale_count(graph: Graph, index: int) -> int:
    scales = getattr(graph.tensors[index].quantization, "scale", None)
    return 0 if scales is None else len(scales)
