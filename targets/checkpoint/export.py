"""Writes a checkpoint as one metadata-packed TFLite classifier."""

from pathlib import Path

import numpy as np
from tokenizers import models, normalizers

from targets.checkpoint.emitter import ANY, Emitter
from targets.checkpoint.head import Head
from targets.checkpoint.source import Checkpoint
from targets.checkpoint.tflite_builder import TfliteBuilder, options
from targets.errors import InvalidModel
from targets.tflite.packing import BERT_INPUTS, pack_bert_classifier

_MOST_WEIGHTS = 500_000_000  # At four bytes each, what a flatbuffer's 2 GiB can hold.
_MASKED = 1e30


def export_classifier(main_file: Path, labels: list[str] | None = None) -> bytes:
    """For MediaPipe's TextClassifier and BertNLClassifier. Raises InvalidModel."""
    checkpoint = Checkpoint.read(main_file, labels)
    head = checkpoint.finish
    if not isinstance(head, Head) or not head.classifies:
        kind = "a cross-encoder" if isinstance(head, Head) else "an embedding model"
        raise InvalidModel(f"it is {kind}, and only classifiers can be exported. Use `guide add`.")
    if checkpoint.weights.count > _MOST_WEIGHTS:
        raise InvalidModel("it would pass TFLite's limit of 2 GiB. Use `guide add`.")
    vocabulary = _vocabulary(checkpoint)
    return pack_bert_classifier(
        _graph(checkpoint, head), vocabulary=vocabulary, labels=head.labels, input_names=BERT_INPUTS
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


def _graph(checkpoint: Checkpoint, head: Head) -> bytes:
    build, model = TfliteBuilder(), checkpoint.architecture
    inputs = [build.input(name, (1, ANY), np.int32) for name in BERT_INPUTS]
    ids, segments, mask = (_cut(build, each, checkpoint.tokenizer.length) for each in inputs)

    def look_up(name: str, rows: int, indices: int) -> int:
        table = checkpoint.weights.read(f"embeddings.{name}_embeddings.weight", rows, model.width)
        shape = (ANY, model.width)
        return build.op("GATHER", [build.weights(table), indices], shape, options("Gather"))

    counting = options("Cumsum", exclusive=True)
    positions = build.op("CUMSUM", [mask, build.ints(0)], None, counting, np.int32)
    embedded = look_up("word", model.words, ids)
    if model.segments:
        embedded = build.op("ADD", [embedded, look_up("token_type", model.segments, segments)])
    embedded = build.op("ADD", [embedded, look_up("position", model.positions, positions)])

    def as_row(x: int) -> int:
        return build.op("CAST", [build.reshape(x, 1, ANY, dtype=np.int32)])

    # 0 for tokens and -1 for padding; then 1 at position 0 and 0 elsewhere.
    is_padding = build.op("SUB", [as_row(mask), build.floats([1])])
    picker = build.activate(
        build.op("SUB", [build.floats([1]), as_row(positions)], (1, ANY)), "relu"
    )
    emit = Emitter(build, checkpoint)
    bias = build.op("MUL", [is_padding, build.floats([_MASKED])])
    states = emit.picked_states(embedded, bias, picker, bias)
    scores = build.activate(emit.logits(states, len(head.labels)), head.activation)
    build.output("probability", scores)
    return build.graph.serialise()


def _cut(build: TfliteBuilder, row: int, length: int) -> int:
    """A row's first `length - 1` values and its last, which is [SEP].

    MediaPipe never truncates for a graph of dynamic length, so the graph does.
    """

    def part(x: int, begin: int, end: int, **masks: int) -> int:
        bounds = [build.ints([begin]), build.ints([end]), build.ints([1])]
        return build.op(
            "STRIDED_SLICE", [x, *bounds], (ANY,), options("StridedSlice", **masks), np.int32
        )

    values = build.reshape(row, ANY, dtype=np.int32)
    pieces = [part(part(values, 0, -1), 0, length - 1), part(values, -1, 0, endMask=1)]
    return build.op("CONCATENATION", pieces, (ANY,), options("Concatenation"), np.int32)
