"""What a model family provides. Lifecycle, deadlines and tracing are not its concern."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import ClassVar

import numpy as np
from numpy.typing import NDArray


@dataclass(frozen=True, kw_only=True)
class LoadOptions:
    """Everything besides its files that decides how a model is loaded."""

    prepared_folder: Path | None = None
    """Where this model's costly preparations are cached. With None, the plain model serves."""
    num_threads: int | None = None
    """None leaves the choice to the family."""
    usable_cpus: int = 1
    delegate: str = "auto"
    precision: str = "exact"
    labels: Sequence[str] | None = None
    """From guide.toml. They replace the model's own."""


@dataclass(frozen=True, slots=True)
class Classification:
    """One text's answer."""

    labels: Sequence[str]
    scores: NDArray[np.float32]
    """One per label, in the same order."""
    truncated: bool = False
    unreliable: bool = False


class Executor:
    """A loaded model. One thread uses it at a time."""

    name: ClassVar[str]
    """As status and traces show it, such as `BertModelExecutor`."""
    num_threads: int = 1
    delegate: str = "none"
    notes: Sequence[str] = ()
    """For status: which faster variants serve, and why any do not."""


class Classifier(Executor, ABC):
    """An executor that answers Classify."""

    @abstractmethod
    def classify(self, texts: Sequence[str]) -> list[Classification]:
        """Score each text, independently of the others. Texts are non-empty, valid Unicode."""
