"""What the commands that answer texts share: reading them, asking, and telling of failures."""

import codecs
import json
import os
import stat
import sys
from collections import Counter
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, ClassVar

from guide._cli.inputs import Encoding, HasHeader, InputFile
from guide._cli.output import print_lines, progress_bar, say
from guide._cli.parsing import Argument, Option, UsageError
from guide._errors import EmptyOrInvalidInput, GuideError, LimitExceeded
from guide._tables.lines import as_utf8, lookalike_note
from guide._tables.opening import Entry, TextReader, open_texts
from guide._tables.table import Row, TextTable, Value

Batches = Iterable[list[Entry]]
Outcome = dict[str, Any]
"""What `--json` prints: an answer's fields, or `error` and `message`."""
Answers = list[tuple[Entry, Outcome]]
Ask = Callable[[list[str]], list[Outcome]]
Show = Callable[[Answers], None]

FLAGS = ("truncated", "unreliable")

_EMPTY = "The text is empty. Send at least one character."
_MAX_FAILURES_SHOWN = 5
_MAX_TEXT_SHOWN = 50


@dataclass(frozen=True)
class TextSource:
    """A command's arguments, a file, or standard input."""

    noun: ClassVar[str] = "text"

    texts: Annotated[
        list[str] | None, Argument(help="Without any, they come from --file or standard input.")
    ] = None
    file: Annotated[
        Path | None,
        InputFile(
            "--file",
            "-f",
            allow_dash=True,
            help="One text per line, or a table: CSV, TSV or JSON Lines.",
        ),
    ] = None
    column: Annotated[
        str | None,
        Option("--column", "-c", help="The table's column of texts: a name, or a number from 1."),
    ] = None
    has_header: HasHeader = None
    encoding: Encoding = None

    def __post_init__(self) -> None:
        if self.texts and (self.file or self.column):
            option = "--file" if self.file else "--column"
            raise UsageError(f"give {self.noun}s or {option}, not both.")

    @contextmanager
    def opened(self, activity: str) -> Iterator[tuple[TextTable | None, Batches]]:
        """The table, if it is one, and the texts. `activity` is the progress bar's title."""
        if self.texts:
            numbered = enumerate(self.texts, 1)
            yield None, [[Entry(text, Row(number, [text])) for number, text in numbered]]
            return
        with open_texts(self.file, self.column, self.encoding, self.has_header) as texts:
            for note in texts.table.notes if texts.table else ():
                say(note)
            # Closed before any error is shown, or the bar would be drawn over it.
            with closing(self._with_progress(texts, activity)) as batches:
                yield texts.table, batches

    def _with_progress(
        self, texts: TextReader, activity: str
    ) -> Generator[list[Entry], None, None]:
        if texts.reader.is_typed:
            say(f"Type one {self.noun} per line. Ctrl-D ends.")
        with progress_bar(activity, texts.reader.size) as show_progress:
            for batch in texts.batches():
                yield batch
                show_progress(texts.reader.bytes_read)

    def show_all(self, answered: Iterable[Answers], show: Show, if_cut: str = "") -> int:
        """Tells of the first few failures too, and counts the rest. Returns the exit status.

        `if_cut` is the way to have all of each text read.
        """
        is_from_file = may_note = not self.texts
        place = "Line" if is_from_file else self.noun.capitalize()
        total = failures = 0
        flagged = Counter[str]()
        for answers in answered:
            show(answers)
            total += len(answers)
            flagged.update(flag for flag in FLAGS for _, outcome in answers if outcome.get(flag))
            for entry, outcome in answers:
                if may_note and (note := lookalike_note(entry.row.line, entry.text)):
                    say(note)
                    may_note = False
                # A blank line or cell keeps its place in the output, but is nobody's mistake.
                is_blank = is_from_file and not entry.problem and not entry.text.strip()
                if "error" in outcome and not is_blank:
                    failures += 1
                    if failures <= _MAX_FAILURES_SHOWN:
                        say(f"{place} {entry.row.line}: {outcome['error']}: {outcome['message']}")
        if failures > _MAX_FAILURES_SHOWN:
            say(f"{failures:,} of {total:,} {self.noun}s failed.")
        of_all = f"of {total:,} {self.noun}{'s' * (total != 1)}"
        if cut := flagged["truncated"]:
            say(f"{cut:,} {of_all} truncated: cut to what the model reads. {if_cut}".rstrip())
        if doubtful := flagged["unreliable"]:
            say(f"{doubtful:,} {of_all} unreliable: undetermined, or under the model's threshold.")
        return 1 if failures else 0


def answers_to(batch: Sequence[Entry], ask: Ask) -> Answers:
    """One outcome for each text, so that a bad text costs only its own line."""
    texts = [entry.text for entry in batch if entry.text]
    outcomes = iter(_in_halves(texts, ask) if texts else ())
    return [
        (entry, next(outcomes) if entry.text else invalid(entry.problem or _EMPTY))
        for entry in batch
    ]


def answers_to_each(batch: Sequence[Entry], ask: Ask) -> Answers:
    """For a call that takes one text."""
    return [answers_to([entry], ask)[0] for entry in batch]


def invalid(message: str) -> Outcome:
    return failure(EmptyOrInvalidInput(message))


def _in_halves(texts: list[str], ask: Ask) -> list[Outcome]:
    """For a batch that is past one of the daemon's limits, or that fails as a whole."""
    try:
        return ask(texts)
    except (EmptyOrInvalidInput, LimitExceeded) as error:
        if len(texts) == 1:
            return [failure(error)]
    half = len(texts) // 2
    return _in_halves(texts[:half], ask) + _in_halves(texts[half:], ask)


def failure(error: GuideError) -> Outcome:
    return {"error": type(error).__name__, "message": error.message.removeprefix("texts[0]: ")}


def category_cells(outcome: Outcome) -> list[str]:
    """Label and score, best first. A failure has neither, and then its error's name."""
    if "error" in outcome:
        return ["", "", outcome["error"]]
    pairs = ((category["label"], f"{category['score']:.6f}") for category in outcome["categories"])
    return [cell for pair in pairs for cell in pair]


def shortened(text: str) -> str:
    """For a terminal's table."""
    return text if len(text) <= _MAX_TEXT_SHOWN else f"{text[: _MAX_TEXT_SHOWN - 1]}…"


def print_outcomes(answers: Answers) -> None:
    print_lines(json.dumps(outcome) for _, outcome in answers)


def print_back(
    table: TextTable, columns: Sequence[str], cells_of: Callable[[Outcome], Sequence[Value]]
) -> Show:
    """Prints the user's own table with the answers as more columns, starting with its header."""
    names = table.unused_names(columns)
    _write(_encoding_mark(table) + as_utf8(table.format_header(names)))

    def print_rows(answers: Answers) -> None:
        lines = (
            table.format_row(entry.row, dict(zip(names, cells_of(outcome), strict=True)))
            for entry, outcome in answers
        )
        _write(as_utf8("".join(lines)))

    return print_rows


def _write(data: bytes) -> None:
    sys.stdout.buffer.write(data)
    sys.stdout.buffer.flush()


def _encoding_mark(table: TextTable) -> bytes:
    """Excel needs one to read UTF-8. Programs at the end of a pipe are better off without."""
    output = os.fstat(sys.stdout.fileno())
    is_new_file = stat.S_ISREG(output.st_mode) and not output.st_size
    is_wanted = table.is_for_spreadsheets and table.reader.encoding != "utf-8"
    return codecs.BOM_UTF8 if is_new_file and is_wanted else b""
