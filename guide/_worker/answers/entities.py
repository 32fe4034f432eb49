"""FindEntities: reads a text window by window, and groups its tokens' tags into entities.

Windows overlap, so that a word is seen with what stands on both sides of it. But each token takes
its tag from just one of them, and so nothing is found twice. The grouping is that of transformers'
pipeline with `aggregation_strategy="first"`.
"""

import json
import time
from collections.abc import Iterator, Sequence
from dataclasses import astuple, dataclass
from functools import partial
from typing import Any

import numpy as np

from guide._errors import Unknown
from guide._worker.answers import PROBE_TEXTS, LoadedModel, require_finite
from guide._worker.answers.steps import Part, Unfinished, in_steps
from targets.executor import Tag

_NO_ENTITY = "O"
_MOST_CHARACTERS_A_TOKEN = 32
"""On average over a window. One of longer tokens is left short of the model's length."""
_SHARE_OF_CONTEXT = 8
"""At each end of a window, one token in so many is left for its neighbour to tag."""
_WINDOWS_A_PART = 4


@dataclass(slots=True)
class _Reading:
    """How far a text has been read. It goes from one step to the next as JSON."""

    start: int = 0
    """Of the next window."""
    settled: int = 0
    """The tokens before this place have their tags."""
    # The run of words that the next may go on:
    tag: str = _NO_ENTITY
    """That of its first word."""
    scores: float = 0
    words: int = 0
    span: Sequence[int] = (0, 0)
    earlier_text: str = ""
    """What it has before `start`."""

    def take(self, tag: Tag, part: Part) -> Iterator[dict[str, Any]]:
        """Yields the entity that this token ends, if any."""
        if not (self.words and (tag.is_subword or tag.start < self.settled)):
            if not self.words or tag.label.startswith("B-") or _kind(tag.label) != _kind(self.tag):
                yield from self.finish(part)
                self.tag, self.scores, self.words = tag.label, 0, 0
                self.span, self.earlier_text = (tag.start, tag.end), ""
            self.scores += tag.score
            self.words += 1
        self.span = self.span[0], tag.end

    def move(self, start: int, settled: int, part: Part) -> None:
        if self.label != _NO_ENTITY:
            self.earlier_text = self._text_up_to(start, part)
        self.start, self.settled = start, settled

    def finish(self, part: Part) -> Iterator[dict[str, Any]]:
        if self.label == _NO_ENTITY:
            return
        start, end = self.span
        text = self._text_up_to(end, part)[: end - start]
        score = float(f"{self.scores / self.words:.9g}")
        yield {"label": self.label, "score": score, "start": start, "end": end, "text": text}

    @property
    def label(self) -> str:
        return self.tag.split("-", 1)[-1]

    def _text_up_to(self, end: int, part: Part) -> str:
        start = max(self.span[0], self.start)
        return self.earlier_text + part.text[start - part.start : max(end, start) - part.start]


def answer(model: LoadedModel, items: Sequence[Any], *, seconds: float) -> list[bytes]:
    return in_steps(partial(_step, model), items, seconds)


def probe(model: LoadedModel) -> None:
    tagged = [model.capabilities["entities"](text)[0] for text in PROBE_TEXTS]
    require_finite(np.array([tag.score for tag in tags]) for tags in tagged)


def _step(model: LoadedModel, part: Part, deadline: float) -> bytes | Unfinished:
    """Where windows lie follows from the text alone, and not from how it came in parts."""
    window = model.executor.features.window
    assert window
    width = window.length * _MOST_CHARACTERS_A_TOKEN
    reading = _Reading(*part.state or ())
    found: list[dict[str, Any]] = []
    while True:
        start, at = reading.start, reading.start - part.start
        rest = len(part.text) - at
        if rest <= width and not part.is_last:
            break
        tags, truncated = model.capabilities["entities"](part.text[at : at + width])
        if not np.isfinite([tag.score for tag in tags]).all():
            raise Unknown("The model's answer is not a number. Report it to its publisher.")
        tags = [tag._replace(start=start + tag.start, end=start + tag.end) for tag in tags]
        first = sum(tag.start < reading.settled >= tag.end for tag in tags)
        is_last = rest <= width and not truncated
        stop = len(tags) if is_last else _where_to_stop(tags, first)
        # Context, or blank space, may have left no room to see where the first new word ends.
        closer = max(reading.settled, tags[first].start - 1 if first < len(tags) else 0)
        if stop is None and closer > start:
            reading.move(closer, closer, part)
            continue
        for tag in tags[first:stop]:
            found += reading.take(tag, part)
        if is_last:
            return json.dumps([*found, *reading.finish(part)]).encode()
        if stop is None:
            end = max(tags[-1].end, start + 1) if truncated else start + width
            reading.move(end, end, part)
        else:
            reading.move(_start_of_context(tags, stop, part), tags[stop].start, part)
        if time.monotonic() >= deadline:
            break
    stop = reading.start + _WINDOWS_A_PART * width
    return Unfinished(reading.start, stop, astuple(reading), found)


def _where_to_stop(tags: Sequence[Tag], first: int) -> int | None:
    """The first token that is left to the next window: if it can be, a word outside any entity."""
    context = len(tags) // _SHARE_OF_CONTEXT
    latest = len(tags) - max(context, 1)
    places = [at for at in range(latest, first, -1) if _follows(tags[at - 1], tags[at])]
    words = [at for at in places if not tags[at].is_subword and at >= latest - 2 * context]
    outside = [at for at in words if tags[at].label == _NO_ENTITY]
    return next(iter(outside or words or places), None)


def _start_of_context(tags: Sequence[Tag], stop: int, part: Part) -> int:
    """At a word, with the space before it, which some tokenizers count as its start."""
    context = tags[max(stop - len(tags) // _SHARE_OF_CONTEXT, 1) : stop + 1]
    start = next((tag for tag in context if not tag.is_subword), context[0]).start
    has_space = start > tags[0].start and part.text[start - part.start - 1] == " "
    return start - has_space


def _follows(before: Tag, tag: Tag) -> bool:
    """Several tokens may share one character."""
    return before.start < tag.start >= before.end


def _kind(label: str) -> str:
    return label[2:] if label.startswith(("B-", "I-")) else label
