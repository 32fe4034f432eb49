"""The text calls, over any network that takes tokens."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from targets.checkpoint.head import Head
from targets.checkpoint.sentence import Pooling, SentenceSetup
from targets.checkpoint.tokenizer import Tokenizer
from targets.checkpoint.truncation import Tokens
from targets.checkpoint.weights import Floats
from targets.executor import Capabilities, Classification, Executor

Network = Callable[[Sequence[Tokens]], list[Floats]]
"""Gives each text's logits, or its tokens' states, whatever the other texts are."""


@dataclass(frozen=True)
class Running:
    """A network, and what status says of it."""

    network: Network
    num_threads: int
    delegate: str
    notes: Sequence[str]


class _TextExecutor(Executor):
    def __init__(self, tokenizer: Tokenizer, sentence: SentenceSetup, running: Running) -> None:
        self._tokenizer = tokenizer
        self._sentence = sentence
        self._network = running.network
        self.num_threads, self.delegate = running.num_threads, running.delegate
        self.notes = [f"Texts are cut to {tokenizer.length} tokens.", *running.notes]

    def _cased(self, text: str) -> str:
        return text.lower() if self._sentence.lower_case else text


class TransformerEmbedder(_TextExecutor):
    name = "TransformerEmbedder"

    def __init__(
        self, tokenizer: Tokenizer, sentence: SentenceSetup, running: Running, pooling: Pooling
    ) -> None:
        super().__init__(tokenizer, sentence, running)
        self._pooling = pooling

    @property
    def capabilities(self) -> Capabilities:
        return {"embed": self.embed}

    def embed(self, texts: Sequence[str]) -> Floats:
        prompt = self._sentence.prompt
        tokens = [self._tokenizer.encode(self._cased(prompt + text)) for text in texts]
        return np.array([self._pooling(states) for states in self._network(tokens)], np.float32)


class _Scorer(_TextExecutor):
    def __init__(
        self, tokenizer: Tokenizer, sentence: SentenceSetup, running: Running, head: Head
    ) -> None:
        super().__init__(tokenizer, sentence, running)
        self._head = head


class TransformerClassifier(_Scorer):
    name = "TransformerClassifier"

    @property
    def capabilities(self) -> Capabilities:
        return {"classify": self.classify}

    def classify(self, texts: Sequence[str]) -> list[Classification]:
        tokens = [self._tokenizer.encode(self._cased(text)) for text in texts]
        return [
            Classification(self._head.labels, self._head(logits), text.truncated)
            for text, logits in zip(tokens, self._network(tokens), strict=True)
        ]


class TransformerReranker(_Scorer):
    name = "TransformerReranker"

    @property
    def capabilities(self) -> Capabilities:
        return {"rerank": self.rerank}

    def rerank(self, query: str, texts: Sequence[str]) -> Floats:
        query = self._cased(self._sentence.prompt + query)
        tokens = [self._tokenizer.encode((query, self._cased(text))) for text in texts]
        return np.array([self._head(logits)[0] for logits in self._network(tokens)], np.float32)


class TransformerScorer(TransformerClassifier, TransformerReranker):
    """For a model with one score, whose files do not say which of the two it is for."""

    name = "TransformerScorer"

    @property
    def capabilities(self) -> Capabilities:
        return {"classify": self.classify, "rerank": self.rerank}


def executor_for(
    tokenizer: Tokenizer, sentence: SentenceSetup, running: Running, finish: Head | Pooling
) -> Executor:
    if isinstance(finish, Pooling):
        return TransformerEmbedder(tokenizer, sentence, running, finish)
    if finish.classifies and finish.reranks:
        return TransformerScorer(tokenizer, sentence, running, finish)
    kind = TransformerClassifier if finish.classifies else TransformerReranker
    return kind(tokenizer, sentence, running, finish)
