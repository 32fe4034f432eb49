"""Serves a memory image: Run for any network, and Classify where a TaskSpec says how."""

from collections.abc import Sequence
from itertools import repeat

import numpy as np

from targets.errors import InvalidInput, InvalidModel
from targets.executor import Capabilities, Classification, Executor, LoadOptions
from targets.memory_image.network import Network
from targets.memory_image.reader import Model
from targets.memory_image.softmax import probabilities
from targets.memory_image.task import FEATURES, Task, read_task
from targets.memory_image.text_network import TextNetwork, in_groups
from targets.memory_image.tokens import Batch
from targets.tensors import InputSpec, Tensor, match_inputs

OUTPUTS = ("logits", "probabilities")

# BCP 47's "undetermined", with the score that the original gives its default answer.
_TOO_SHORT = Classification(["und"], np.array([0.001], np.float32))


def executor_for(model: Model, options: LoadOptions) -> "NetworkExecutor":
    if FEATURES not in model.parameters:
        return NetworkExecutor(model)
    task = read_task(model.parameters, model.network)
    return TextExecutor(model, task, options.labels or model.labels)


def input_specs(network: Network) -> list[InputSpec]:
    sparse_shape = (-1, len(network.slots), -1)
    specs = [
        InputSpec("ids", np.dtype(np.int64), sparse_shape),
        InputSpec("weights", np.dtype(np.float32), sparse_shape),
        InputSpec("dense", np.dtype(np.float32), (-1, network.dense_size)),
    ]
    return specs if network.dense_size else specs[:-1]


class NetworkExecutor(Executor):
    name = "EmbeddingNetworkExecutor"

    def __init__(self, model: Model) -> None:
        self._model = model

    @property
    def capabilities(self) -> Capabilities:
        return {"run": self.run}

    def run(self, inputs: Sequence[Tensor], signature: str | None = None) -> list[Tensor]:
        network = self._network_for(signature)
        ids, weights, *dense = (item.array for item in match_inputs(inputs, input_specs(network)))
        if ids.shape != weights.shape or any(len(values) != len(ids) for values in dense):
            raise InvalidInput(
                "ids and weights must have one shape, and dense as many rows as they have."
            )
        if not ids.shape[-1]:
            raise InvalidInput("ids has no columns. For no features, give id 0 with weight 0.")
        rows = np.array([[table.rows] for table in network.slots])
        # The original reads row 0 for an id that is out of range.
        known_ids = np.where((ids >= 0) & (ids < rows), ids, 0)
        with np.errstate(all="ignore"):  # Inputs that are not finite give NaN, without a warning.
            sums = network.embed(known_ids.swapaxes(0, 1), weights.swapaxes(0, 1))
            logits = network.logits(np.concatenate([sums, *dense], axis=1))
            return list(map(Tensor, (logits, probabilities(logits)), OUTPUTS))

    def probe_inputs(self) -> list[Tensor]:
        return [
            Tensor(np.ones([abs(size) for size in spec.shape or ()], spec.dtype), spec.name)
            for spec in input_specs(self._model.network)
        ]

    def _network_for(self, signature: str | None) -> Network:
        if not signature:
            return self._model.network
        if signature not in self._model.networks:
            known = ", ".join(self._model.networks)
            raise InvalidInput(f"There is no signature {signature[:100]!r}. The model has {known}.")
        return self._model.networks[signature]


class TextExecutor(NetworkExecutor):
    def __init__(self, model: Model, task: Task, labels: Sequence[str] | None) -> None:
        super().__init__(model)
        classes = model.network.classes
        if labels is None:
            labels = [str(index) for index in range(classes)]
            self.notes = ["The model has no labels, so they are numbered. List them in guide.toml."]
        if len(labels) != classes:
            raise InvalidModel(
                f"guide.toml lists {len(labels)} labels, but the model has {classes} outputs. "
                "Give one label for each."
            )
        self._labels = labels
        self.text_network = TextNetwork(model.network, task)

    @property
    def capabilities(self) -> Capabilities:
        return {"classify": self.classify, "run": self.run}

    def classify(self, texts: Sequence[str]) -> list[Classification]:
        stops_at_nul = self.text_network.task.tokeniser == Task.tokeniser
        results = []
        for group in in_groups(texts):
            truncated = [stops_at_nul and "\0" in text for text in group]
            results += self.judge(self.text_network.lay_out(group), truncated)
        return results

    def judge(self, batch: Batch, truncated: Sequence[bool]) -> list[Classification]:
        task = self.text_network.task
        scores = probabilities(self.text_network.logits(batch))
        best_scores = np.maximum.reduce(scores, 1)
        unreliable = (best_scores < task.threshold).tolist()
        results = map(Classification, repeat(self._labels), scores, truncated, unreliable)
        return [
            result if size >= task.min_bytes else _TOO_SHORT
            for size, result in zip(batch.token_bytes, results, strict=True)
        ]
