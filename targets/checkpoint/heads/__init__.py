"""What makes answers of an encoder's output. Each kind is one file here, and one line of HEADS."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from pkgutil import resolve_name

from targets.checkpoint.architectures.base import Architecture, Layers, Pick, Value
from targets.checkpoint.text_setup import TextSetup
from targets.checkpoint.tokenizer import Tokens
from targets.checkpoint.weights import Floats, Weights
from targets.executor import Capabilities, Executor

HEADS = (
    "classification:ClassificationHead",
    "embedding:EmbeddingHead",
)
"""The first that takes a model serves it."""

FIRST_TOKEN, LAST_TOKEN, EVERY_TOKEN = slice(1), slice(-1, None), slice(None)

Network = Callable[[Sequence[Tokens]], list[Floats]]
"""Gives each text a row for each token that the head reads, whatever the other texts are.

An ONNX export gives its rows for every token, or one for the whole text.
"""


class Head(ABC):
    setup: TextSetup
    executor_name: str
    reads: slice
    """Which of a text's tokens it needs. The encoder's last layer skips the others."""
    description: dict[str, object]
    """For `guide model inspect`."""
    notes: Sequence[str] = ()

    @classmethod
    @abstractmethod
    def for_weights(cls, setup: TextSetup, model: Architecture, weights: Weights) -> "Head | None":
        """None if these safetensors are not of this kind."""

    @classmethod
    @abstractmethod
    def for_export(cls, setup: TextSetup, output: str, sample: Floats) -> "Head | None":
        """The same for an ONNX export, given its output's name, and its value for one text."""

    @abstractmethod
    def emit(self, net: Layers, pick: Pick) -> Value:
        """The graph's output: the encoder, and any layers after it."""

    @abstractmethod
    def capabilities(self, network: Network) -> Capabilities: ...

    @abstractmethod
    def probe(self, network: Network, texts: Sequence[str]) -> Floats:
        """Answers, one to a row, on which a faster variant must agree with the exact model."""

    @abstractmethod
    def comparable(self, exact: Floats, reduced: Floats) -> tuple[Floats, Floats, str]:
        """Two results of `probe` as scores of up to 1, and how status words their difference.

        The wording has `{error}` and `{tolerance}` in it.
        """


def choose_head(offer: Callable[[type[Head]], Head | None]) -> Head | None:
    heads = (offer(resolve_name(f"{__name__}.{name}")) for name in HEADS)
    return next(filter(None, heads), None)


class TransformerExecutor(Executor):
    """Does what its head can, over any network that takes tokens."""

    def __init__(
        self, head: Head, network: Network, num_threads: int, delegate: str, notes: Sequence[str]
    ) -> None:
        self.name, self.num_threads, self.delegate = head.executor_name, num_threads, delegate
        cut = f"Texts are cut to {head.setup.tokenizer.length} tokens."
        self.notes = [cut, *head.notes, *notes]
        self._capabilities = head.capabilities(network)

    @property
    def capabilities(self) -> Capabilities:
        return self._capabilities
