"""Classify and ClassifyBatch: each text's best categories."""

import json
from typing import Any, Self

from guide._errors import GuideError, error_named
from guide._results import BatchResult, Category, ClassifyResult, Outcome
from guide._tasks.task import NO_TARGET, Count, List, Output, Reply, Samples, Task
from guide._tasks.work import TextLimits, Work, costs_of, each_text

DEFAULT_TOP_K = 5


class Classify(Task[ClassifyResult]):
    """One text, whose fault is the call's."""

    needs = answered_by = "classify"

    target: str
    text: str
    top_k: Count | None = None

    def split(self, limits: TextLimits) -> Work:
        size = limits.measure(self.text)
        if isinstance(size, GuideError):
            return Work([], [len(self.text.encode(errors="replace"))], [], refusal=size)
        return Work([self.text], [size], costs_of([size]), {"top_k": _or_default(self.top_k)})

    def join(self, answers: list[bytes], work: Work) -> bytes:
        (outcome,) = answers
        if outcome.startswith(b'{"error"'):
            failure = json.loads(outcome)
            raise error_named(failure["error"], failure["message"])
        return outcome[1:-1]

    @staticmethod
    def read(reply: Reply) -> ClassifyResult:
        return ClassifyResult(
            version=reply["version"],
            digest=reply["digest"],
            categories=_read_categories(reply),
            truncated=reply.get("truncated", False),
            unreliable=reply.get("unreliable", False),
        )

    @classmethod
    def sample(cls, given: Samples) -> Self:
        return cls(NO_TARGET, given.text, top_k=1)


class ClassifyBatch(Task[BatchResult]):
    """Many texts, each of which fails alone."""

    needs = answered_by = "classify"
    outputs = (Output("label", str, 2), Output("score", float, 2))

    target: str
    texts: List[str]
    top_k: Count | None = None

    def split(self, limits: TextLimits) -> Work:
        work = each_text(self.texts, limits, top_k=_or_default(self.top_k))
        work.has_even_answers = self.top_k == 0  # Else it depends on which labels win.
        return work

    def join(self, answers: list[bytes], work: Work) -> bytes:
        for place, fault in work.faults.items():
            outcome = {"error": type(fault).__name__, "message": fault.message}
            answers.insert(place, json.dumps(outcome).encode())
        return b'"outcomes":[%b]' % b",".join(answers)

    @staticmethod
    def read(reply: Reply) -> BatchResult:
        outcomes = [_read_outcome(outcome) for outcome in reply["outcomes"]]
        return BatchResult(version=reply["version"], digest=reply["digest"], outcomes=outcomes)

    @classmethod
    def sample(cls, given: Samples) -> Self:
        return cls(NO_TARGET, [given.text], top_k=1)

    @staticmethod
    def as_arrays(reply: Reply) -> list[list[Any]]:
        rows = []
        for place, outcome in enumerate(reply["outcomes"]):
            if "error" in outcome:
                raise error_named(outcome["error"], f"text[{place}]: {outcome['message']}")
            rows.append(outcome["categories"])
        # A text that is too short to judge has fewer categories than the others.
        width = max(map(len, rows), default=0)
        rows = [row + [{"label": "", "score": 0}] * (width - len(row)) for row in rows]
        return [[[each[key] for each in row] for row in rows] for key in ("label", "score")]


def _or_default(top_k: int | None) -> int:
    return DEFAULT_TOP_K if top_k is None else top_k


def _read_categories(outcome: Reply) -> list[Category]:
    return [Category(each["label"], each["score"]) for each in outcome["categories"]]


def _read_outcome(outcome: Reply) -> Outcome:
    if "error" in outcome:
        return Outcome(error=outcome["error"], message=outcome["message"])
    return Outcome(
        categories=_read_categories(outcome),
        truncated=outcome.get("truncated", False),
        unreliable=outcome.get("unreliable", False),
    )
