"""What a model family provides. Lifecycle, deadlines and tracing are not its concern."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import ClassVar

import numpy as np
from numpy.typing import NDArray

from targets.tensors import Tensor


@dataclass(frozen=True, kw_only=True)
class LoadOptions:
    """Everything besides its files that decides how a model is loaded."""

    prepared_folder: Path | None = None
    """Where this model's costly preparations are cached. With None, the plain model serves."""
    num_threads: int | None = None
    """None leaves the choice to the family."""
    usable_cpus: int = 1
    delegate: str = "auto"
    """One name, or several to try in turn, between commas."""
    delegate_library: str | None = None
    delegate_options: Sequence[tuple[str, str]] = ()
    weight_cache: bool | None = None
    """None gives large models one."""
    precision: str = "exact"
    labels: Sequence[str] | None = None
    """From guide.toml. They replace the model's own."""


@dataclass(slots=True)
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


class Embedder(Executor, ABC):
    """An executor that answers Embed."""

    @abstractmethod
    def embed(self, texts: Sequence[str]) -> NDArray[np.float32]:
        """One row per text. Texts are non-empty, valid Unicode."""


class Reranker(Executor, ABC):
    """An executor that answers Rerank."""

    @abstractmethod
    def rerank(self, query: str, texts: Sequence[str]) -> NDArray[np.float32]:
        """One score per text. The query and the texts are non-empty, valid Unicode."""


class TensorRunner(Executor, ABC):
    """An executor that answers Run."""

    @abstractmethod
    def run(self, inputs: Sequence[Tensor], signature: str | None = None) -> list[Tensor]:
        """The outputs, each with a name of its own. Raises InvalidInput, saying what was expected.

        The inputs' arrays are read-only. Nothing of one call may show in the next.
        """

    def probe_inputs(self) -> list[Tensor] | None:
        """Harmless inputs, for which a sound model's outputs are finite. None if none is known."""
        return None
