"""Gets one outcome for each text of a batch, so that a bad text costs only its own line."""

from collections.abc import Callable, Sequence
from typing import Any

from guide._errors import EmptyOrInvalidInput, GuideError, LimitExceeded
from guide._tables.texts import Entry

Outcome = dict[str, Any]
"""What `--json` prints: an answer's fields, or `error` and `message`."""
Answers = list[tuple[Entry, Outcome]]
Ask = Callable[[list[str]], list[Outcome]]

_EMPTY = "The text is empty. Send at least one character."


def answers_to(batch: Sequence[Entry], ask: Ask) -> Answers:
    texts = [entry.text for entry in batch if entry.text]
    outcomes = iter(_in_halves(texts, ask) if texts else ())
    return [
        (entry, next(outcomes) if entry.text else invalid(entry.problem or _EMPTY))
        for entry in batch
    ]


def invalid(message: str) -> Outcome:
    return _failure(EmptyOrInvalidInput(message))


def _in_halves(texts: list[str], ask: Ask) -> list[Outcome]:
    """For a batch that is past one of the daemon's limits, or that fails as a whole."""
    try:
        return ask(texts)
    except (EmptyOrInvalidInput, LimitExceeded) as error:
        if len(texts) == 1:
            return [_failure(error)]
    half = len(texts) // 2
    return _in_halves(texts[:half], ask) + _in_halves(texts[half:], ask)


def _failure(error: GuideError) -> Outcome:
    return {"error": type(error).__name__, "message": error.message.removeprefix("texts[0]: ")}
