"""Writes a checkpoint as one metadata-packed TFLite classifier."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from tokenizers import models, normalizers

from targets.checkpoint.emitter import Emitter
from targets.checkpoint.head import Head
from targets.checkpoint.source import Checkpoint
from targets.checkpoint.tflite_builder import TfliteBuilder
from targets.errors import InvalidModel
from targets.tflite.edit.graph import options
from targets.tflite.edit.packing import pack_bert_classifier
from targets.tflite.format.metadata import BERT_INPUTS

_MOST_WEIGHTS = 500_000_000  # At four bytes each, what a flatbuffer's 2 GiB can hold.
_MASKED = 1e30


def export_classifier(
    main_file: Path, labels: Sequence[str] | None = None, most_tokens: int | None = None
) -> bytes:
    """For MediaPipe's TextClassifier and BertNLClassifier. Raises InvalidModel."""
    checkpoint = Checkpoint.read(main_file, labels)
    head = checkpoint.finish
    if not isinstance(head, Head) or not head.classifies:
        kind = "a cross-encoder" if isinstance(head, Head) else "an embedding model"
        raise InvalidModel(f"it is {kind}, and only classifiers can be exported. Use `guide add`.")
    if checkpoint.weights.count > _MOST_WEIGHTS:
        raise InvalidModel("it would pass TFLite's limit of 2 GiB. Use `guide add`.")
    vocabulary = _vocabulary(checkpoint)
    own_length = checkpoint.tokenizer.length
    graph = _graph(checkpoint, head, min(most_tokens or own_length, own_length))
    return pack_bert_classifier(
        graph, vocabulary=vocabulary, labels=head.labels, input_names=BERT_INPUTS
    )


def _vocabulary(checkpoint: Checkpoint) -> list[str]:
    """The format's tokenizer is fixed, so another would give wrong scores without any error."""
    definition = checkpoint.tokenizer.definition
    is_word_piece = isinstance(definition.model, models.WordPiece)
    if not is_word_piece or checkpoint.architecture.padding_id is not None:
        raise InvalidModel(
            "TFLite's text classifiers take only BERT's WordPiece tokenizer, and this model has "
            "another. Export a BERT or DistilBERT, or serve this one with `guide add`."
        )
    normalizer = definition.normalizer
    if not (isinstance(normalizer, normalizers.BertNormalizer) and normalizer.lowercase):
        raise InvalidModel(
            "it is a cased model, and TFLite's text classifiers always lower-case. "
            "Export an uncased one, or serve this one with `guide add`."
        )
    # An empty line would shift every later id. No word has a space in it, so none matches this.
    return [piece or f"[no piece {at}]" for at, piece in enumerate(checkpoint.tokenizer.pieces())]


def _graph(checkpoint: Checkpoint, head: Head, length: int) -> bytes:
    """Its length is fixed: MediaPipe 1.5 fails on a graph that it would have to resize."""
    build, model = TfliteBuilder(), checkpoint.architecture
    ids, segments, mask = (build.input(name, (1, length), np.int32) for name in BERT_INPUTS)

    def look_up(name: str, rows: int, indices: int) -> int:
        table = checkpoint.weights.read(f"embeddings.{name}_embeddings.weight", rows, model.width)
        shape = (1, length, model.width)
        return build.op("GATHER", [build.weights(table), indices], shape, options("Gather"))

    counting = options("Cumsum", exclusive=True)
    positions = build.op("CUMSUM", [mask, build.ints(1)], None, counting, np.int32)
    embedded = look_up("word", model.words, ids)
    if model.segments:
        embedded = build.add(embedded, look_up("token_type", model.segments, segments))
    embedded = build.add(embedded, look_up("position", model.positions, positions))

    one = build.floats([1])
    minus_padding = build.op("SUB", [build.op("CAST", [mask]), one])
    bias = build.op("MUL", [minus_padding, build.floats([_MASKED])])
    one_at_start = build.op("SUB", [one, build.op("CAST", [positions])], (1, length))
    picker = build.activate(one_at_start, "relu")

    emit = Emitter(build, checkpoint)
    states = emit.picked_states(build.reshape(embedded, length, model.width), bias, picker, bias)
    scores = build.activate(emit.logits(states, len(head.labels)), head.activation)
    build.output("probability", scores)
    return build.graph.serialise()
