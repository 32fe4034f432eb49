"""Small metadata-packed classifiers, for tests and the demo."""

import string
from collections.abc import Mapping, Sequence

import numpy as np

from targets.tflite.edit import metadata_writer
from targets.tflite.edit.builder import GraphBuilder
from targets.tflite.edit.graph import Graph
from targets.tflite.edit.packing import pack
from targets.tflite.format.metadata import BERT_INPUTS, TokenizerKind

_WORDS = ["the", "a", "and", "is", "com", "org", "news", "good", "bad", "hello", "world", "text"]
_CHARACTERS = string.ascii_lowercase + string.digits
_SPECIAL_PIECES = ["[PAD]", "[UNK]", "[CLS]", "[SEP]"]

BERT_VOCABULARY = list(
    dict.fromkeys(
        [*_SPECIAL_PIECES, *_WORDS, *_CHARACTERS, *string.punctuation]
        + [f"##{character}" for character in _CHARACTERS]
    )
)
WORD_VOCABULARY = ["<PAD>", "<START>", "<UNKNOWN>", *_WORDS]


class RandomBuilder(GraphBuilder):
    """Adds layers whose weights are random."""

    def __init__(self, seed: int = 0) -> None:
        super().__init__()
        self._random = np.random.default_rng(seed)

    def weights(self, *shape: int, scale: float = 1.0) -> int:
        return self.floats(self._random.normal(0, scale, shape))

    def dense(self, x: int, units: int) -> int:
        width = self.shape(x)[-1]
        matrix = self.weights(units, width, scale=width**-0.5)
        return self.fully_connected(x, matrix, self.weights(units, scale=0.1))

    def layer_norm(self, x: int) -> int:
        centred = self.elementwise("SUB", x, self.reduce("MEAN", x, -1))
        variance = self.reduce("MEAN", self.elementwise("MUL", centred, centred), -1)
        scale = self.elementwise("RSQRT", self.elementwise("ADD", variance, self.floats(1e-6)))
        return self.elementwise("MUL", centred, scale)


def bert_classifier(
    labels: Sequence[str] = ("a", "b"), seed: int = 0, length: int = 32, hidden: int = 16
) -> bytes:
    """A one-layer BERT with random weights. `hidden` must be even."""
    return pack_bert(bert_graph(len(labels), seed, length, hidden), BERT_VOCABULARY, labels)


def keyword_classifier(keywords: Mapping[str, Sequence[str]], length: int = 64) -> bytes:
    """Prefers the label with the most keywords in the text. Each keyword is one plain word."""
    words = dict.fromkeys(word.lower() for group in keywords.values() for word in group)
    vocabulary = [*_SPECIAL_PIECES, *words]
    votes = np.zeros((len(vocabulary), len(keywords)))
    for label, group in enumerate(keywords.values()):
        votes[[vocabulary.index(word.lower()) for word in group], label] = 2.0

    build = GraphBuilder()
    ids, _, mask = bert_inputs(build, length)
    is_token = build.reshape(build.op("CAST", [mask], (1, length)), 1, length, 1)
    counted = build.elementwise("MUL", build.gather(build.floats(votes), ids), is_token)
    totals = build.reshape(build.reduce("SUM", counted, 1), 1, len(keywords))
    return pack_bert(build.finish(build.softmax(totals)), vocabulary, list(keywords))


def word_vector_classifier(
    labels: Sequence[str] = ("a", "b"), seed: int = 0, nan: bool = False
) -> bytes:
    """An NLClassifier with random weights. With `nan`, every score is NaN."""
    return pack_word_vectors(word_vector_graph(len(labels), seed, nan), WORD_VOCABULARY, labels)


def word_vector_graph(classes: int = 2, seed: int = 0, nan: bool = False) -> Graph:
    length, width = 16, 8
    build = RandomBuilder(seed)
    ids = build.input("input_text", (1, length), np.int32)
    vectors = build.gather(build.weights(len(WORD_VOCABULARY), width), ids)
    average = build.reshape(build.reduce("MEAN", vectors, 1), 1, width)
    scores = build.softmax(build.dense(average, classes))
    if nan:
        # XNNPACK's arithmetic clamps NaN away. A lookup only copies.
        table = build.floats(np.full((len(WORD_VOCABULARY), classes), np.nan))
        first = build.slice(ids, (0, 0), (1, 1))
        scores = build.reshape(build.gather(table, first), 1, classes)
    return build.finish(scores)


def bert_graph(classes: int = 2, seed: int = 0, length: int = 32, hidden: int = 16) -> Graph:
    build = RandomBuilder(seed)
    ids, segments, mask = bert_inputs(build, length)
    x = build.gather(build.weights(len(BERT_VOCABULARY), hidden), ids)
    x = build.elementwise("ADD", x, build.gather(build.weights(2, hidden), segments))
    x = build.elementwise("ADD", x, build.weights(1, length, hidden))
    x = encoder_layer(build, build.layer_norm(x), attention_bias(build, mask))
    return build.finish(classification_head(build, x, classes))


def bert_inputs(build: GraphBuilder, length: int) -> list[int]:
    return [build.input(name, (1, length), np.int32) for name in BERT_INPUTS]


def attention_bias(build: GraphBuilder, mask: int) -> int:
    """Zero for tokens, and very negative for padding."""
    _, length = build.graph.shape(mask)
    is_token = build.reshape(build.op("CAST", [mask], (1, length)), 1, 1, 1, length)
    is_padding = build.elementwise("SUB", build.floats(1), is_token)
    return build.elementwise("MUL", is_padding, build.floats(-10_000))


def encoder_layer(build: RandomBuilder, x: int, bias: int, heads: int = 2) -> int:
    _, length, hidden = build.graph.shape(x)
    width = hidden // heads
    query, key, value = (
        build.transpose(build.reshape(build.dense(x, hidden), 1, length, heads, width), 0, 2, 1, 3)
        for _ in range(3)
    )
    products = build.matmul(query, key, transpose_y=True)
    scaled = build.elementwise("MUL", products, build.floats(width**-0.5))
    context = build.matmul(build.softmax(build.elementwise("ADD", scaled, bias)), value)
    merged = build.reshape(build.transpose(context, 0, 2, 1, 3), 1, length, hidden)
    x = build.layer_norm(build.elementwise("ADD", x, build.dense(merged, hidden)))
    inner = build.elementwise("GELU", build.dense(x, 2 * hidden))
    return build.layer_norm(build.elementwise("ADD", x, build.dense(inner, hidden)))


def classification_head(build: RandomBuilder, x: int, classes: int = 2) -> int:
    *_, hidden = build.graph.shape(x)
    first = build.reshape(build.slice(x, (0, 0, 0), (1, 1, hidden)), 1, hidden)
    pooled = build.elementwise("TANH", build.dense(first, hidden))
    return build.softmax(build.dense(pooled, classes))


def pack_bert(
    graph: Graph,
    vocabulary: Sequence[str],
    labels: Sequence[str] | None,
    input_names: Sequence[str] = BERT_INPUTS,
    tokenizer: TokenizerKind = TokenizerKind.BERT,
) -> bytes:
    """Nothing is checked, so tests can make faulty models."""
    inputs = metadata_writer.bert_inputs(list(input_names), tokenizer)
    metadata = metadata_writer.classifier_metadata(inputs, has_labels=labels is not None)
    return pack(graph, metadata, vocabulary, labels)


def pack_word_vectors(
    graph: Graph, words: Sequence[str], labels: Sequence[str] | None, pattern: str = r"[^\w\']+"
) -> bytes:
    inputs = metadata_writer.word_vector_input(pattern)
    metadata = metadata_writer.classifier_metadata(inputs, has_labels=labels is not None)
    vocabulary = [f"{word} {index}" for index, word in enumerate(words)]
    return pack(graph, metadata, vocabulary, labels)
