"""How far a call that is answered in steps has come.

A worker is sent only the part of a long text that it needs next, so time stays linear. It stops
when its time is up, and its last answer then says where to go on, with what state.
"""

import re
from typing import NamedTuple

from guide._errors import Unknown
from guide._tasks.work import Work

Item = str | tuple[str, int, bool, bytes]
"""A whole text. Or else a part, its start, whether it is the last, and the state as JSON."""

UNFINISHED = b"+"
PART_CHARACTERS = 1 << 16
"""The usual length of a part: more than a step reads, and quick to send."""

_PROGRESS = re.compile(rb"\+(\d{1,19})\t(\d{1,19})\t([^\t\n]+)\t([^\t\n]*)\.")
_MOST_STEPS_IN_PLACE = 4096


class Progress(NamedTuple):
    start: int = 0
    stop: int = PART_CHARACTERS
    state: bytes = b"null"
    """Only a worker reads it."""
    pieces: bytes = b""
    """The next items of an answer that is a list."""


def progress_in(answer: bytes) -> Progress | None:
    match = _PROGRESS.fullmatch(answer)
    return Progress(int(match[1]), int(match[2]), match[3], match[4]) if match else None


class Bookmark:
    def __init__(self, work: Work) -> None:
        self.place = 0
        """That of the first item that is not yet answered."""
        self._work = work
        self._text: str | None = None
        self._progress = Progress()
        self._steps_in_place = 0

    @property
    def is_at_end(self) -> bool:
        return self.place >= len(self._work.items)

    def next_items(self, most: int) -> list[Item]:
        """The text under way, and any short ones that follow it."""
        items, sizes = self._work.items, self._work.sizes
        self._text = self._text or str(items[self.place])  # They may be decoded at each access.
        start, stop, state, _ = self._progress
        part, is_last = self._text[start:stop], stop >= len(self._text)
        chosen: list[Item] = [(part, start, is_last, state)]
        room = PART_CHARACTERS - len(part) if is_last else 0
        for place in range(self.place + 1, min(self.place + most, len(items))):
            if (room := room - sizes[place]) < 0:
                break
            chosen.append(str(items[place]))
        return chosen

    def advance(self, answers: list[bytes]) -> list[bytes]:
        """Those that are whole, and then any pieces of the next."""
        progress = progress_in(answers[-1])
        if whole := answers[:-1] if progress else answers:
            self.place += len(whole)
            self._text, self._progress, self._steps_in_place = None, Progress(), 0
        if progress is None:
            return whole
        gain = progress.start - self._progress.start
        self._steps_in_place = 0 if gain > 0 else self._steps_in_place + 1
        is_in_text = progress.start <= self._work.sizes[self.place]
        if gain < 0 or not is_in_text or self._steps_in_place > _MOST_STEPS_IN_PLACE:
            raise Unknown("The model's worker made no progress on this text. Please report it.")
        self._progress = progress
        return [*whole, progress.pieces] if progress.pieces else whole
