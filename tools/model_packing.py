"""Packs generated graphs as classifiers. Nothing is checked, so tests can make faulty ones."""

from collections.abc import Sequence

from targets.tflite.edit.graph import Graph
from targets.tflite.edit.packing import BERT_INPUTS, pack
from targets.tflite.format.metadata import TokenizerKind
from targets.tflite.format.metadata_writer import (
    bert_inputs,
    classifier_metadata,
    word_vector_input,
)


def pack_bert(
    graph: Graph,
    vocabulary: Sequence[str],
    labels: Sequence[str] | None,
    input_names: Sequence[str] = BERT_INPUTS,
    tokenizer: TokenizerKind = TokenizerKind.BERT,
) -> bytes:
    inputs = bert_inputs(list(input_names), tokenizer)
    metadata = classifier_metadata(inputs, has_labels=labels is not None)
    return pack(graph, metadata, vocabulary, labels)


def pack_word_vectors(
    graph: Graph, words: Sequence[str], labels: Sequence[str] | None, pattern: str = r"[^\w\']+"
) -> bytes:
    metadata = classifier_metadata(word_vector_input(pattern), has_labels=labels is not None)
    vocabulary = [f"{word} {index}" for index, word in enumerate(words)]
    return pack(graph, metadata, vocabulary, labels)
