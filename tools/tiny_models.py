"""Small metadata-packed classifiers, for tests and the demo."""

import string
from collections.abc import Mapping, Sequence

import numpy as np

from targets.tflite.edit.graph import Graph
from tools.graph_builder import GraphBuilder
from tools.model_packing import pack_bert, pack_word_vectors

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
    counted = build.elementwise("MUL", build.lookup(build.floats(votes), ids), is_token)
    totals = build.reshape(build.reduce("SUM", counted, 1), 1, len(keywords))
    return pack_bert(build.finish(build.softmax(totals)), vocabulary, list(keywords))


def word_vector_classifier(
    labels: Sequence[str] = ("a", "b"), seed: int = 0, nan: bool = False
) -> bytes:
    """An NLClassifier with random weights. With `nan`, every score is NaN."""
    return pack_word_vectors(word_vector_graph(len(labels), seed, nan), WORD_VOCABULARY, labels)


def word_vector_graph(classes: int = 2, seed: int = 0, nan: bool = False) -> Graph:
    length, width = 16, 8
    build = GraphBuilder(seed)
    ids = build.input("input_text", (1, length))
    vectors = build.lookup(build.weights(len(WORD_VOCABULARY), width), ids)
    average = build.reshape(build.reduce("MEAN", vectors, 1), 1, width)
    scores = build.softmax(build.dense(average, classes))
    if nan:
        # XNNPACK's arithmetic clamps NaN away. A lookup only copies.
        table = build.floats(np.full((len(WORD_VOCABULARY), classes), np.nan))
        first = build.op("SLICE", [ids, build.ints([0, 0]), build.ints([1, 1])], (1, 1), dtype="i4")
        scores = build.reshape(build.lookup(table, first), 1, classes)
    return build.finish(scores)


def bert_graph(classes: int = 2, seed: int = 0, length: int = 32, hidden: int = 16) -> Graph:
    build = GraphBuilder(seed)
    ids, segments, mask = bert_inputs(build, length)
    x = build.lookup(build.weights(len(BERT_VOCABULARY), hidden), ids)
    x = build.elementwise("ADD", x, build.lookup(build.weights(2, hidden), segments))
    x = build.elementwise("ADD", x, build.weights(1, length, hidden))
    x = encoder_layer(build, build.layer_norm(x), attention_bias(build, mask))
    return build.finish(classification_head(build, x, classes))


def bert_inputs(build: GraphBuilder, length: int) -> list[int]:
    return [build.input(name, (1, length)) for name in ("ids", "segment_ids", "mask")]


def attention_bias(build: GraphBuilder, mask: int) -> int:
    """Zero for tokens, and very negative for padding."""
    _, length = build.graph.shape(mask)
    is_token = build.reshape(build.op("CAST", [mask], (1, length)), 1, 1, 1, length)
    is_padding = build.elementwise("SUB", build.floats(1), is_token)
    return build.elementwise("MUL", is_padding, build.floats(-10_000))


def encoder_layer(build: GraphBuilder, x: int, bias: int, heads: int = 2) -> int:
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


def classification_head(build: GraphBuilder, x: int, classes: int = 2) -> int:
    *_, hidden = build.graph.shape(x)
    first = build.reshape(build.slice(x, (0, 0, 0), (1, 1, hidden)), 1, hidden)
    pooled = build.elementwise("TANH", build.dense(first, hidden))
    return build.softmax(build.dense(pooled, classes))
