from typing import Any, Self

from guide._results import EmbedResult, from_json
from guide._tasks.task import NO_TARGET, List, Output, Reply, Samples, Task
from guide._tasks.work import TextLimits, Work, all_texts


class Embed(Task[EmbedResult]):
    """A vector for each text."""

    needs = answered_by = "embed"
    outputs = (Output("embedding", float, 2),)

    target: str
    texts: List[str]

    def split(self, limits: TextLimits) -> Work:
        work = all_texts("texts", self.texts, limits)
        work.has_even_answers = True
        return work

    def join(self, answers: list[bytes], work: Work) -> bytes:
        return b'"embeddings":[%b]' % b",".join(answers)

    @staticmethod
    def read(reply: Reply) -> EmbedResult:
        return from_json(EmbedResult, reply)

    @classmethod
    def sample(cls, given: Samples) -> Self:
        return cls(NO_TARGET, [given.text])

    @staticmethod
    def as_arrays(reply: Reply) -> list[list[Any]]:
        return [reply["embeddings"]]
