"""Split: a text's passages."""

import math
import time
from collections.abc import Iterable, Sequence

from guide._errors import EmptyOrInvalidInput
from guide._worker.answers import LoadedModel
from guide._worker.answers.steps import Part, Unfinished, compact, in_steps
from guide._worker.bookmark import PART_CHARACTERS, Item
from guide._worker.passages import Cursor, Splitter
from targets.executor import Prompt, Window

_USUAL_QUERY_TOKENS = 64
_ENDLESS = 1 << 50
ANY_LENGTH = Window(len, _ENDLESS, _ENDLESS)
"""That of a model which reads all of any text. A token is then a character."""


def answer(
    model: LoadedModel,
    items: Sequence[Item],
    *,
    max_tokens: int | None,
    overlap_tokens: int,
    seconds: float = math.inf,
) -> list[bytes]:
    window = window_of(model)
    added, beside = window.length - window.room, model.executor.features.window_beside
    if beside and "rerank" in model.capabilities:
        room = beside("").room
        window = window._replace(room=room - min(_USUAL_QUERY_TOKENS, room // 4))
    if max_tokens is not None:
        window = window._replace(room=min(window.room, max_tokens - added))
    window = _under_every_prompt(window, model.executor.features.prompts.values())
    if window.room < 1:
        raise EmptyOrInvalidInput(
            f"max_tokens must be at least {added + 1}, since the model adds {added} of its own."
        )
    if overlap_tokens >= window.room:
        raise EmptyOrInvalidInput(
            f"overlap_tokens must be less than the {window.room} that a passage has room for."
        )

    def step(part: Part, deadline: float) -> bytes | Unfinished:
        splitter = Splitter(part.text, part.start, part.is_last, window, overlap_tokens)
        cursor, passages = Cursor(part.start, part.state or 0), []
        while found := splitter.next(cursor):
            (start, end, tokens), cursor = found
            passages.append({"start": start, "end": end, "tokens": tokens + added})
            if splitter.is_at_end(cursor):
                return compact(passages)
            if time.monotonic() > deadline:
                break
        stop = max(splitter.needed, cursor.start + PART_CHARACTERS)
        return Unfinished(cursor.start, stop, cursor.covered, passages)

    return in_steps(step, items, seconds)


def window_of(model: LoadedModel) -> Window:
    return model.executor.features.window or ANY_LENGTH


def _under_every_prompt(window: Window, prompts: Iterable[Prompt]) -> Window:
    """A passage may be embedded with any `prompt_name`. Its tokens are those of the default."""
    others = [prompt.window for prompt in prompts if prompt.window.room]
    room = min(each.room for each in [window, *others])

    def count(text: str) -> int:
        own = window.count(text)
        return own if own > room or all(w.count(text) <= w.room for w in others) else room + 1

    return Window(count, room, window.length) if others else window
