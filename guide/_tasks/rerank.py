from typing import Any, Self

from guide._errors import GuideError
from guide._results import RerankResult, from_json
from guide._tasks.task import NO_TARGET, List, Output, Reply, Samples, Task
from guide._tasks.work import TextLimits, Work, all_texts, costs_of, placed


class Rerank(Task[RerankResult]):
    """How relevant each text is to a query."""

    needs = answered_by = "rerank"
    outputs = (Output("score", float, 1),)

    target: str
    query: str
    texts: List[str]

    def split(self, limits: TextLimits) -> Work:
        work = all_texts("texts", self.texts, limits, query=self.query)
        query_size = limits.measure(self.query)
        if isinstance(query_size, GuideError):
            work.refusal = placed(query_size, "query")
        else:
            work.options_size = query_size
            work.costs = costs_of(query_size + size for size in work.sizes)  # It reads both.
        return work

    def join(self, answers: list[bytes], work: Work) -> bytes:
        return b'"scores":[%b]' % b",".join(answers)

    @staticmethod
    def read(reply: Reply) -> RerankResult:
        return from_json(RerankResult, reply)

    @classmethod
    def sample(cls, given: Samples) -> Self:
        return cls(NO_TARGET, given.text, [given.text])

    @staticmethod
    def as_arrays(reply: Reply) -> list[list[Any]]:
        return [reply["scores"]]
