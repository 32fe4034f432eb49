"""Turns a model's answer to one example into its best labels."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from guide._errors import EmptyOrInvalidInput, UnsupportedTask
from guide._evaluation.metrics import Prediction
from guide._evaluation.model import Model
from guide._tables import UnreadableFile
from guide._tensor_files import Unreadable, for_worker, read_arrays
from guide._tensors import decode_array
from guide._worker import wire


class Predictor(ABC):
    def __init__(self, model: Model) -> None:
        self.model = model

    def predict(self, content: str | Path, top_k: int) -> Prediction:
        """With a `top_k` of 0, all of the model's labels."""
        try:
            return self._predict(content, top_k)
        except wire.Failure as failure:
            return Prediction(failure=failure.message)

    @abstractmethod
    def _predict(self, content: str | Path, top_k: int) -> Prediction: ...


class TextPredictor(Predictor):
    def __init__(self, model: Model) -> None:
        model.require("classify", "texts")
        super().__init__(model)

    def _predict(self, content: str | Path, top_k: int) -> Prediction:
        if not content:
            return Prediction(failure="The text is empty.")
        outcome, seconds = self.model.ask("classify", content, top_k=top_k)
        if "error" in outcome:
            return Prediction(failure=outcome["message"])
        return Prediction([category["label"] for category in outcome["categories"]], seconds)


class TensorPredictor(Predictor):
    """Takes one output for the scores of the classes."""

    def __init__(self, model: Model, classes: Sequence[str] | None, output: str | None) -> None:
        model.require("run", "tensors")
        super().__init__(model)
        self._classes = classes or model.card_labels
        self._own_labels = model.own_labels()
        self._output = output

    def _predict(self, content: str | Path, top_k: int) -> Prediction:
        try:
            inputs = for_worker(read_arrays(Path(content).read_bytes()))
        except Unreadable as error:
            raise UnreadableFile(f"{content} {error}") from None
        outputs, seconds = self.model.ask("run", inputs, signature=None)
        scores = self._scores(outputs)
        if np.isnan(scores).any():
            return Prediction(failure="The model gave a score that is not a number.")
        best = (-scores).argsort(kind="stable")[: top_k or None].tolist()
        # The model's own labels may be those of another output.
        names = self._classes or (self._own_labels if len(self._own_labels) == len(scores) else ())
        return Prediction([names[i] if names else str(i) for i in best], seconds)

    def _scores(self, outputs: list[dict[str, Any]]) -> NDArray[np.float64]:
        name, by_name = self.model.name, {output["name"]: output for output in outputs}
        if self._output not in by_name and (self._output or len(outputs) != 1):
            raise EmptyOrInvalidInput(
                f"Say with --scores which output of {name} holds the scores: {', '.join(by_name)}."
            )
        array = decode_array(by_name[self._output] if self._output else outputs[0])
        if array.squeeze().ndim != 1:
            raise UnsupportedTask(
                f"{name} gives an output of shape {list(array.shape)}, not one score for each "
                "class. Each file must hold one example, and the model must be a classifier."
            )
        if self._classes and len(self._classes) != array.size:
            raise EmptyOrInvalidInput(
                f"{name} scores {array.size:,} classes, but {len(self._classes):,} are named. "
                "Name each, in order, with --classes."
            )
        return array.ravel().astype(np.float64)  # Unsigned scores cannot be negated.
