"""FindEntities: reads a text window by window, and groups its tokens' tags into entities.

Windows overlap, so that a word is seen with what stands on both sides of it. But each token takes
its tag from just one of them, and so nothing is found twice. The grouping is that of transformers'
pipeline with `aggregation_strategy="first"`.
"""

import math
import time
from collections.abc import Iterator, Sequence
from dataclasses import astuple, dataclass
from functools import partial
from typing import Any

import numpy as np

from guide._worker.answers import PROBE_TEXTS, LoadedModel, require_finite, require_numbers
from guide._worker.answers.steps import Part, Unfinished, compact, in_steps
from guide._worker.bookmark import Item
from targets.executor import Tag

_NO_ENTITY = "O"
_MOST_CHARACTERS_A_TOKEN = 32
"""On average over a window. One of longer tokens is left short of the model's length."""
_LONGEST_WINDOW = 256
"""In tokens. These models learn from sentences, and miss names far into a longer input."""
_WINDOWS_A_PART = 8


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

    def take(self, tags: Sequence[Tag], part: Part) -> Iterator[dict[str, Any]]:
        """Yields the entities that these tokens end."""
        for tag in tags:
            if not (self.words and (tag.is_subword or tag.start < self.settled)):
                if not (self.words and _goes_on(self.tag, tag.label)):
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


def answer(model: LoadedModel, items: Sequence[Item], *, seconds: float = math.inf) -> list[bytes]:
    return in_steps(partial(_step, model), items, seconds)


def probe(model: LoadedModel) -> None:
    tagged = [model.capabilities["entities"](text, _LONGEST_WINDOW)[0] for text in PROBE_TEXTS]
    require_finite(np.array([tag.score for tag in tags]) for tags in tagged)


def _step(model: LoadedModel, part: Part, deadline: float) -> bytes | Unfinished:
    """Where windows lie follows from the text alone, and not from how it came in parts."""
    window = model.executor.features.window
    assert window
    most = min(window.room, _LONGEST_WINDOW)
    if not part.state and len(part.text) <= (longest := window.length * _MOST_CHARACTERS_A_TOKEN):
        if not part.is_last:
            return Unfinished(0, longest + 1)
        if window.count(part.text) <= window.room:
            most = window.room  # A text that fits is read at once, as the pipeline reads it.
    width = (most + window.length - window.room) * _MOST_CHARACTERS_A_TOKEN
    reading = _Reading(*part.state or ())
    found: list[dict[str, Any]] = []
    while True:
        start, at = reading.start, reading.start - part.start
        reaches_end = at + width >= len(part.text)
        if reaches_end and not part.is_last:
            break
        tags, truncated = _tag(model, part.text[at : at + width], start, most)
        first = sum(tag.start < reading.settled >= tag.end for tag in tags)
        if reaches_end and not truncated:
            found += reading.take(tags[first:], part)
            return compact([*found, *reading.finish(part)])

        # Context, or blank space, may have left no room to see where the first new word ends.
        closer = max(reading.settled, tags[first].start - 1 if tags[first:] else 0)
        if stop := _where_to_stop(tags, first):
            found += reading.take(tags[first:stop], part)
            reading.move(_start_of_context(tags, stop, part), tags[stop].start, part)
        elif closer > start and not (tags[first:] and tags[first].is_subword):
            reading.move(closer, closer, part)
        else:
            found += reading.take(tags[first:], part)
            end = max(tags[-1].end, start + 1) if truncated else start + width
            reading.move(end, end, part)
        if time.monotonic() >= deadline:
            break
    stop = reading.start + _WINDOWS_A_PART * width
    return Unfinished(reading.start, stop, astuple(reading), found)


def _tag(model: LoadedModel, window: str, start: int, most: int) -> tuple[list[Tag], bool]:
    """With places in the whole text, in which the window lies at `start`."""
    tags, truncated = model.capabilities["entities"](window, most)
    require_numbers([tag.score for tag in tags])
    return [tag._replace(start=start + tag.start, end=start + tag.end) for tag in tags], truncated


def _where_to_stop(tags: Sequence[Tag], first: int) -> int | None:
    """The first token that is left to the next window: if it can be, a word outside any entity."""
    context = _context(tags)
    latest = len(tags) - context
    places = [at for at in range(latest, first, -1) if _follows(tags[at - 1], tags[at])]
    words = [at for at in places if not tags[at].is_subword]
    outside = [at for at in words if tags[at].label == _NO_ENTITY and at >= latest - context]
    return next(iter(outside or words or places), None)


def _start_of_context(tags: Sequence[Tag], stop: int, part: Part) -> int:
    """At a space if there is one near, since from there on the tokens come out the same again."""
    context = _context(tags)
    earliest, latest = (tags[max(stop - n * context, 0)].start - part.start for n in (2, 1))
    space = part.text.rfind(" ", earliest, latest + 1)
    return part.start + (latest if space < 0 else space)


def _context(tags: Sequence[Tag]) -> int:
    """How many tokens at each end of a window its neighbour tags: an eighth, or more if few."""
    return max(len(tags) // 8, min(len(tags) // 4, 8), 1)


def _follows(before: Tag, tag: Tag) -> bool:
    """Several tokens may share one character."""
    return before.start < tag.start >= before.end


def _goes_on(before: str, label: str) -> bool:
    kind = before[2:] if before.startswith(("B-", "I-")) else before
    return not label.startswith("B-") and label.removeprefix("I-") == kind
