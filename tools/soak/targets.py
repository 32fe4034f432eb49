"""Three targets, each with something to lose, and the right answers to questions about them.

- `pinned` is a checkpoint whose pinned version has no delivery any more.
- `page_topics_v2` has several files, and its delivery has been overwritten with rubbish.
- `changing` is added to, pinned, rolled back and removed while the faults go on.
"""

import gzip
import random
import shutil
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from guide import AsyncClient, Client, Target
from targets.tflite.format.metadata import BERT_INPUTS
from targets.topics.files import OVERRIDE_LIST
from targets.topics.protos.topics_pb2 import OverrideList
from tools.home import Home
from tools.tiny_checkpoints import VARIANTS, write_checkpoint
from tools.tiny_models import bert_classifier, word_vector_classifier

PINNED, TOPICS, CHANGING = "pinned", "page_topics_v2", "changing"
TIMEOUT_MS = 3000

_TEXTS = ("good news", "hello world", "a bad text", "the news is bad")
_TOLERANCE = 1e-4


@dataclass(frozen=True, eq=False)
class Question:
    target: str
    method: str
    arguments: tuple[Any, ...]

    def put_to(self, client: Client | AsyncClient) -> Any:
        return getattr(client, self.method)(*self.arguments, timeout_ms=TIMEOUT_MS)


def _questions() -> Iterator[Question]:
    """No two have the same answer, so one caller's cannot pass for another's."""
    for number, text in enumerate(_TEXTS, 1):
        tokens = dict.fromkeys(BERT_INPUTS, np.ones((1, 32), np.int32))
        tokens[BERT_INPUTS[0]] = np.full((1, 32), number, np.int32)
        yield Question(PINNED, "embed", (PINNED, [text]))
        yield Question(CHANGING, "classify", (CHANGING, text))
        yield Question(TOPICS, "get_topics", ([f"listed{number}.com", f"{number}.org"],))
        yield Question(TOPICS, "run", (TOPICS, tokens))


QUESTIONS = list(_questions())


class AnswerKey:
    """What the daemon answered before any fault."""

    def __init__(self) -> None:
        self._numbers: dict[tuple[Question, str | None], list[float]] = {}
        self._models: dict[str, int] = {}
        """Of `changing`, by digest."""

    def learn(self, client: Client, target: str) -> None:
        for question in QUESTIONS:
            if question.target == target:
                result = question.put_to(client)
                self._numbers[_key(question, result)] = _numbers_in(result)

    def is_right(self, question: Question, result: Any) -> bool:
        """Whether it is the answer of the model that it names."""
        if question.target == CHANGING:
            model = model_behind(result)
            if self._models.setdefault(result.digest, model) != model:
                return False
        right, given = self._numbers.get(_key(question, result), []), _numbers_in(result)
        return len(right) == len(given) and np.allclose(right, given, rtol=0, atol=_TOLERANCE)


def _key(question: Question, result: Any) -> tuple[Question, str | None]:
    # The models of `changing` differ only in their labels.
    return question, None if question.target == CHANGING else result.digest


def _numbers_in(result: Any) -> list[float]:
    if hasattr(result, "categories"):
        return [category.score for category in sorted(result.categories, key=lambda c: c.label)]
    if hasattr(result, "outputs"):
        return [value for output in result.outputs.values() for value in output.ravel()]
    rows = result.topics if hasattr(result, "topics") else result.embeddings
    return [value for row in rows for value in (len(row), *row)]


def model_behind(result: Any) -> int:
    return int(result.categories[0].label.partition(":")[0])


def is_pinned(status: Target) -> bool:
    return f"Version {status.version} is pinned." in status.notes


@dataclass(frozen=True)
class Promise:
    """What the user has been told of `changing`."""

    model: int | None
    """None when it has been removed."""
    earlier: int | None = None
    is_pinned: bool = False


@dataclass(frozen=True)
class Change:
    arguments: tuple[str | Path, ...]
    """Of the `guide` command."""
    promise: Promise


def choose_change(promise: Promise, number: int, folder: Path, chance: random.Random) -> Change:
    """An `add` is of a new model with this `number`, whose file is put in `folder`."""
    addition = Change(
        ("add", CHANGING, _write_model(number, folder)), Promise(number, promise.model)
    )
    if promise.model is None:
        return addition
    toggled = replace(promise, is_pinned=not promise.is_pinned)
    changes = [Change(("unpin" if promise.is_pinned else "pin", CHANGING), toggled)] * 2
    changes += [Change(("remove", CHANGING), Promise(None))]
    if promise.earlier is not None:
        changes += [Change(("rollback", CHANGING), Promise(promise.earlier))] * 4
    if not promise.is_pinned:
        changes += [addition] * 4
    return chance.choice(changes)


def _write_model(number: int, folder: Path) -> Path:
    path = folder / "model.tflite"
    path.write_bytes(word_vector_classifier(labels=(f"{number}:a", f"{number}:b")))
    return path


def set_up(home: Home) -> tuple[AnswerKey, Promise]:
    key, client = AnswerKey(), home.client
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        client.add(CHANGING, _write_model(0, folder))
        key.learn(client, CHANGING)
        for variant in ("bert_mean_normalised", "distilbert_cls_dense"):
            client.add(PINNED, write_checkpoint(folder / variant, VARIANTS[variant]))
            key.learn(client, PINNED)
    home.guide("pin", PINNED, "1", check=True)
    shutil.rmtree(home.models / PINNED / "1")

    files = {"model.tflite": bert_classifier(("1", "2", "3")), OVERRIDE_LIST: _override_list()}
    home.drop(f"{TOPICS}/1", files)
    home.wait_until(TOPICS, lambda status: status.version)
    key.learn(client, TOPICS)
    home.drop(f"{TOPICS}/1/model.tflite", b"rubbish")
    home.wait_until(TOPICS, lambda status: status.problem)
    return key, Promise(0)


def _override_list() -> bytes:
    listed = OverrideList()
    for number in range(1, len(_TEXTS) + 1):
        listed.entries.add(host=b"listed%d com" % number).topics.ids.append(100 + number)
    return gzip.compress(listed.SerializeToString())
