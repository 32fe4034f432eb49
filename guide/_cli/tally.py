"""What a command that answers many inputs says about those that failed."""

from guide._cli.outcomes import Answers, Outcome
from guide._cli.output import say
from guide._tables.lines import lookalike_note
from guide._tables.texts import Entry

_MAX_FAILURES_SHOWN = 5


class Tally:
    """Tells of the first few failures, and counts the rest."""

    def __init__(self, noun: str, *, is_from_file: bool) -> None:
        self._noun = noun
        self._is_from_file = is_from_file
        self._entries = 0
        self._failures = 0
        self._may_note = is_from_file

    def add(self, answers: Answers) -> None:
        for entry, outcome in answers:
            self._count(entry, outcome)

    def _count(self, entry: Entry, outcome: Outcome) -> None:
        self._entries += 1
        if self._may_note and (note := lookalike_note(entry.row.line, entry.text)):
            say(note)
            self._may_note = False
        # A blank line or cell keeps its place in the output, but is nobody's mistake.
        is_blank = self._is_from_file and not entry.problem and not entry.text.strip()
        if "error" in outcome and not is_blank:
            self._failures += 1
            if self._failures <= _MAX_FAILURES_SHOWN:
                place = "Line" if self._is_from_file else self._noun.capitalize()
                say(f"{place} {entry.row.line}: {outcome['error']}: {outcome['message']}")

    def finish(self) -> int:
        """The exit status."""
        if self._failures > _MAX_FAILURES_SHOWN:
            say(f"{self._failures:,} of {self._entries:,} {self._noun}s failed.")
        return 1 if self._failures else 0
