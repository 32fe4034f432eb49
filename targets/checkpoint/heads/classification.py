"""Classifies a text or scores a pair, with a sequence classifier's logits."""

from collections.abc import Sequence
from functools import partial

import numpy as np

from targets.checkpoint.architectures.base import Architecture, Layers, Pick, Value
from targets.checkpoint.files import Settings
from targets.checkpoint.heads import FIRST_TOKEN, Head, Network
from targets.checkpoint.text_setup import TextSetup
from targets.checkpoint.tokenizer import Tokens
from targets.checkpoint.weights import Floats, Weights
from targets.errors import InvalidModel
from targets.executor import Capabilities, Classification, counted


class ClassificationHead(Head):
    reads = FIRST_TOKEN

    def __init__(self, setup: TextSetup, classes: int) -> None:
        self.setup = setup
        self.labels = (
            _labels(setup.config, classes)
            if setup.labels is None
            else counted(setup.labels, classes, "guide.toml")
        )
        for_pairs = _cross_encoder_activation(setup) if classes == 1 else None
        self.activation = for_pairs or _activation(setup.config, classes)
        self.classifies = not for_pairs
        # Many cross-encoders say no more of themselves than that they give one nameless score.
        self.reranks = bool(for_pairs) or self.labels == ("LABEL_0",)
        role = "Reranker" if for_pairs else "Scorer" if self.reranks else "Classifier"
        self.executor_name = f"Transformer{role}"
        self.description = {"labels": list(self.labels), "scores": self.activation}

    @classmethod
    def for_weights(cls, setup: TextSetup, model: Architecture, weights: Weights) -> Head | None:
        matrix, name = f"{model.classifier_name}.weight", setup.model_class
        is_named = name.endswith("ForSequenceClassification")
        is_classifier = is_named if name else matrix in weights.tensors
        if setup.pooling or not is_classifier:
            return None
        return cls(setup, weights.rows(matrix))

    @classmethod
    def for_export(cls, setup: TextSetup, output: str, sample: Floats) -> Head | None:
        return cls(setup, len(sample)) if sample.ndim == 1 and output != "pooler_output" else None

    def emit(self, net: Layers, pick: Pick) -> Value:
        return net.model.logits(net, pick, len(self.labels))

    def capabilities(self, network: Network) -> Capabilities:
        capabilities: Capabilities = {}
        if self.classifies:
            capabilities["classify"] = partial(self.classify, network)
        if self.reranks:
            capabilities["rerank"] = partial(self.rerank, network)
        return capabilities

    def classify(self, network: Network, texts: Sequence[str]) -> list[Classification]:
        tokens = [self.setup.tokenizer.encode(self.setup.cased(text)) for text in texts]
        return [
            Classification(self.labels, scores, text.truncated)
            for text, scores in zip(tokens, self._scores(network, tokens), strict=True)
        ]

    def rerank(self, network: Network, query: str, texts: Sequence[str]) -> Floats:
        query = self.setup.cased(self.setup.prompt + query)
        tokens = [self.setup.tokenizer.encode((query, self.setup.cased(text))) for text in texts]
        return np.array([scores[0] for scores in self._scores(network, tokens)], np.float32)

    def probe(self, network: Network, texts: Sequence[str]) -> Floats:
        pairs = zip(texts, [*texts[1:], texts[0]], strict=True)
        tokens = [self.setup.tokenizer.encode(each) for each in (pairs if self.reranks else texts)]
        return np.array(self._scores(network, tokens))

    def comparable(self, exact: Floats, reduced: Floats) -> tuple[Floats, Floats, str]:
        rest = "differ from exact by {error} ({tolerance}, and the same label where exact is clear)"
        if (largest := np.abs(exact).max()) > 1:  # Raw logits have a scale of their own.
            return exact / largest, reduced / largest, f"scores, as a share of the largest, {rest}"
        return exact, reduced, f"scores {rest}"

    def _scores(self, network: Network, tokens: Sequence[Tokens]) -> list[Floats]:
        return [_activate(logits.ravel(), self.activation) for logits in network(tokens)]


def _activate(logits: Floats, activation: str) -> Floats:
    if activation == "identity":
        return logits
    scores: Floats
    if activation == "sigmoid":
        scores = np.exp(-np.logaddexp(np.float32(0), -logits))
    else:
        scores = np.exp(logits - logits.max())
        scores /= scores.sum()
    return scores


def _labels(config: Settings, classes: int) -> tuple[str, ...]:
    names = config.mapping("id2label")
    if not names:
        return tuple(f"LABEL_{index}" for index in range(classes))
    try:
        labels = [str(names[str(index)]) for index in range(len(names))]
    except KeyError:
        raise InvalidModel("config.json's id2label must count up from 0. Correct it.") from None
    return counted(labels, classes, "config.json")


def _activation(config: Settings, classes: int) -> str:
    problem = config.get("problem_type")
    if problem == "regression":
        return "identity"
    return "sigmoid" if problem == "multi_label_classification" or classes == 1 else "softmax"


def _cross_encoder_activation(setup: TextSetup) -> str | None:
    """sentence-transformers has kept it in three places over the years."""
    config, settings = setup.config, setup.sentence_settings
    name = (
        settings.get("activation_fn")
        or config.mapping("sentence_transformers").get("activation_fn")
        or config.get("sbert_ce_default_activation_function")
    )
    if not name:
        return "sigmoid" if settings.get("model_type") == "CrossEncoder" else None
    activation = str(name).rpartition(".")[2].lower()
    if activation not in ("identity", "sigmoid"):
        raise InvalidModel(f"its scores pass through {name}. Choose Identity or Sigmoid instead.")
    return activation
