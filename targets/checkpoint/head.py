"""What a sequence classifier's logits mean, as its config says."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from targets.checkpoint.architecture import Config
from targets.checkpoint.weights import Floats
from targets.errors import InvalidModel
from targets.labels import counted


@dataclass(frozen=True)
class Head:
    labels: tuple[str, ...]
    activation: str
    """softmax, sigmoid or identity."""
    classifies: bool
    reranks: bool

    @classmethod
    def read(
        cls,
        config: Config,
        sentence_settings: Mapping[str, Any],
        classes: int,
        chosen_labels: Sequence[str] | None,
    ) -> "Head":
        labels = (
            _labels(config, classes)
            if chosen_labels is None
            else counted(chosen_labels, classes, "guide.toml")
        )
        problem = config.get("problem_type")
        if classes == 1 and (activation := _cross_encoder_activation(config, sentence_settings)):
            return cls(labels, activation, classifies=False, reranks=True)
        if problem == "regression":
            activation = "identity"
        elif problem == "multi_label_classification" or classes == 1:
            activation = "sigmoid"
        else:
            activation = "softmax"
        # Many cross-encoders say no more of themselves than that they give one nameless score.
        return cls(labels, activation, classifies=True, reranks=labels == ("LABEL_0",))

    def __call__(self, logits: Floats) -> Floats:
        if self.activation == "identity":
            return logits
        scores: Floats
        if self.activation == "sigmoid":
            scores = np.exp(-np.logaddexp(np.float32(0), -logits))
        else:
            scores = np.exp(logits - logits.max())
            scores /= scores.sum()
        return scores


def _labels(config: Config, classes: int) -> tuple[str, ...]:
    names = config.get("id2label")
    if not names:
        return tuple(f"LABEL_{index}" for index in range(classes))
    try:
        labels = [str(names[str(index)]) for index in range(len(names))]
    except KeyError:
        raise InvalidModel("config.json's id2label must count up from 0. Correct it.") from None
    return counted(labels, classes, "config.json")


def _cross_encoder_activation(config: Config, settings: Mapping[str, Any]) -> str | None:
    """sentence-transformers has kept it in three places over the years."""
    name = (
        settings.get("activation_fn")
        or config.get("sentence_transformers", {}).get("activation_fn")
        or config.get("sbert_ce_default_activation_function")
    )
    if not name:
        return "sigmoid" if settings.get("model_type") == "CrossEncoder" else None
    activation = str(name).rpartition(".")[2].lower()
    if activation not in ("identity", "sigmoid"):
        raise InvalidModel(f"its scores pass through {name}. Choose Identity or Sigmoid instead.")
    return activation
