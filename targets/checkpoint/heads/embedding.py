"""Embeds a text, by pooling its tokens' states."""

from collections.abc import Sequence
from functools import partial

import numpy as np

from targets.checkpoint.architectures.base import Architecture, Layers, Pick, Value
from targets.checkpoint.files import ENCODER_SETTINGS, MODULES
from targets.checkpoint.heads import EVERY_TOKEN, FIRST_TOKEN, LAST_TOKEN, Head, Network
from targets.checkpoint.text_setup import Pooling, TextSetup, normalise
from targets.checkpoint.weights import Floats, Weights
from targets.errors import IncompleteModel
from targets.executor import Capabilities

_ENCODER_CLASSES = ("Model", "ForMaskedLM", "ForPreTraining")
_READS: dict[tuple[str, ...], slice] = {("cls",): FIRST_TOKEN, ("lasttoken",): LAST_TOKEN}
_NO_MODULES = "There is no modules.json, so embeddings are the tokens' mean, normalised."


class EmbeddingHead(Head):
    executor_name = "TransformerEmbedder"

    def __init__(self, setup: TextSetup, pooling: Pooling, *notes: str) -> None:
        self.setup, self.pooling, self.notes = setup, pooling, notes
        self.reads = _READS.get(pooling.modes, EVERY_TOKEN)
        self.description = {"pooling": list(pooling.modes)}

    @classmethod
    def for_weights(cls, setup: TextSetup, model: Architecture, weights: Weights) -> Head | None:
        if setup.pooling:
            return cls(setup, setup.pooling)
        name = setup.model_class
        if name and (not name.endswith(_ENCODER_CLASSES) or name.endswith("LMHeadModel")):
            return None
        if setup.lacks_modules:  # Vectors that were served meanwhile would fit no later ones.
            raise IncompleteModel(
                f"waiting for {MODULES}, which goes with {ENCODER_SETTINGS}. "
                "If the model has none, delete that file."
            )
        return cls(setup, Pooling())

    @classmethod
    def for_export(cls, setup: TextSetup, output: str, sample: Floats) -> Head | None:
        if sample.ndim != 2 or output.endswith("logits"):  # Scores for each token.
            return None
        if output == "sentence_embedding":
            return cls(setup, Pooling(("cls",)))
        if setup.pooling:
            return cls(setup, setup.pooling)
        return cls(setup, Pooling(steps=(normalise,)), _NO_MODULES)

    def emit(self, net: Layers, pick: Pick) -> Value:
        return net.model.states(net, pick)

    def capabilities(self, network: Network) -> Capabilities:
        return {"embed": partial(self.embed, network)}

    def embed(self, network: Network, texts: Sequence[str]) -> Floats:
        return self.probe(network, [self.setup.cased(self.setup.prompt + text) for text in texts])

    def probe(self, network: Network, texts: Sequence[str]) -> Floats:
        tokens = [self.setup.tokenizer.encode(text) for text in texts]
        return np.array([self.pooling(states) for states in network(tokens)], np.float32)

    def comparable(self, exact: Floats, reduced: Floats) -> tuple[Floats, Floats, str]:
        lengths = np.linalg.norm(exact, axis=1) * np.linalg.norm(reduced, axis=1)
        cosines = ((exact * reduced).sum(axis=1) / np.maximum(lengths, 1e-12))[:, None]
        wording = "embeddings' cosine distance from exact is {error} ({tolerance})"
        return np.ones_like(cosines), cosines, wording
