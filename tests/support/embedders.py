"""Small TFLite embedders: with a tokenizer in their metadata, or with Chrome's files beside."""

import numpy as np

from targets.tflite.edit import metadata_writer
from targets.tflite.edit.builder import GraphBuilder
from targets.tflite.edit.graph import options
from targets.tflite.edit.packing import pack
from targets.tflite.embedders.protos import passage_pb2
from targets.tflite.format.metadata import BERT_INPUTS
from tests.support.models import model_info
from tools import tiny_models
from tools.tiny_models import BERT_VOCABULARY, WORD_VOCABULARY, RandomBuilder

_LENGTH = 12


def without_labels(graph, inputs, vocabulary, output_name):
    outputs = [{0: output_name} for _ in graph.subgraph.outputs]
    metadata = metadata_writer._finish(
        metadata_writer.flatbuffers.Builder(), {3: [inputs | {3: outputs}]}
    )
    return pack(graph, metadata, vocabulary, None)


def word_model(width=24, ending=lambda build, row: [row], name="Identity"):
    """It has no labels. `ending` makes its outputs of a dense layer's."""
    build = RandomBuilder()
    ids = build.input("text", (1, _LENGTH), np.int32)
    vectors = build.gather(build.weights(len(WORD_VOCABULARY), 8), ids)
    row = build.dense(build.reshape(build.reduce("MEAN", vectors, 1), 1, 8), width)
    inputs = metadata_writer.word_vector_input(r"[^\w\']+")
    vocabulary = [f"{word} {index}" for index, word in enumerate(WORD_VOCABULARY)]
    return without_labels(build.finish(*ending(build, row)), inputs, vocabulary, name)


def normalised(build, row):
    return [build.op("L2_NORMALIZATION", [row], settings=options("L2Norm"))]


def bert_embedder(pooling, hidden=16):
    """`pooling` is `first`, or `mean`, which takes the padding in too."""
    build = RandomBuilder()
    ids, _, mask = tiny_models.bert_inputs(build, 2 * _LENGTH)
    x = build.gather(build.weights(len(BERT_VOCABULARY), hidden), ids)
    x = build.elementwise("ADD", x, build.weights(1, 2 * _LENGTH, hidden))
    x = tiny_models.encoder_layer(build, x, tiny_models.attention_bias(build, mask))
    if pooling == "first":
        x = build.slice(x, (0, 0, 0), (1, 1, hidden))
    else:
        x = build.reduce("MEAN", x, 1)
    graph = build.finish(build.reshape(x, 1, hidden))
    inputs = metadata_writer.bert_inputs(list(BERT_INPUTS))
    return without_labels(graph, inputs, BERT_VOCABULARY, "Identity")


def echo_of_ids(window=64, repeats=12):
    """A stand-in for the passage embedder's graph, whose vector shows the ids that it was given."""
    build = GraphBuilder()
    floats = build.op("CAST", [build.input("ids", (1, window), np.int32)])
    return build.finish(build.concatenate([floats] * repeats, 1)).serialise()


def passage_info(window, dimensions, tokenizer="sentencepiece.model"):
    metadata = passage_pb2.PassageEmbeddingsModelMetadata(
        input_window_size=window, output_size=dimensions
    )
    info = passage_pb2.PassageModelInfo()
    info.model_metadata.type_url = b"type.googleapis.com/x.PassageEmbeddingsModelMetadata"
    info.model_metadata.value = metadata.SerializeToString()
    return model_info(optimization_target=43, files=[tokenizer]) + info.SerializeToString()


def passage_files(reference_data):
    """Chrome's own tokenizer and metadata, around the stand-in."""
    real = (reference_data / "chrome/passage_embedder_partial").iterdir()
    return {"model.tflite": echo_of_ids()} | {path.name: path.read_bytes() for path in real}
