"""`guide classify`."""

import codecs
import io
import json
import os
import sys
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, closing
from pathlib import Path
from typing import Annotated, Any, cast

import typer

from guide._cli.options import TargetName
from guide._cli.output import plain_row, print_table, progress_bar, say
from guide._cli.text_lines import LineReader
from guide._client import calls
from guide._client.channel import Channel
from guide._errors import LimitExceeded
from guide._paths import Paths

Outcome = dict[str, Any]

_BATCH_TEXTS = 500
# Far past any text limit that fits a message, so that cutting a line never hides a refusal.
_MAX_LINE_LENGTH = 64 << 20
_MAX_FAILURES_SHOWN = 5
_MAX_TEXT_SHOWN = 60


def classify(
    target: TargetName,
    texts: Annotated[
        list[str] | None,
        typer.Argument(help="Without any, one per line from --file or standard input."),
    ] = None,
    file: Annotated[
        Path | None,
        typer.Option(
            "--file", "-f", exists=True, dir_okay=False, allow_dash=True, help="One text per line."
        ),
    ] = None,
    top_k: Annotated[int, typer.Option(min=0, help="Categories per text. 0 is all.")] = 5,
    as_json: Annotated[bool, typer.Option("--json", help="Print one outcome per line.")] = False,
    encoding: Annotated[
        str | None, typer.Option(help="The file's, such as cp1252. UTF-8, -16 and -32 need none.")
    ] = None,
) -> None:
    """Classify texts with a target's model."""
    if texts and file:
        raise typer.BadParameter("give texts or --file, not both.")
    _check_encoding(encoding)
    with ExitStack() as stack:
        channel = stack.enter_context(closing(Channel(Paths.find())))
        report = _Report(as_json, is_from_file=not texts)
        is_asked = False
        for batch in _in_batches([texts] if texts else _lines_of(file, encoding, stack)):
            report.add(batch, _outcomes(channel, target, batch, top_k))
            is_asked = True
        if not is_asked:  # A wrong target is still worth an error.
            _outcomes(channel, target, [], top_k)
    raise typer.Exit(report.finish())


def _check_encoding(encoding: str | None) -> None:
    try:
        b"\0".decode(codecs.lookup(encoding or "utf-8").name, "replace")
    except LookupError:
        raise typer.BadParameter(f"{encoding} is not a known encoding. Try cp1252.") from None


def _lines_of(file: Path | None, encoding: str | None, stack: ExitStack) -> Iterator[list[str]]:
    is_stdin = file is None or str(file) == "-"
    stream = sys.stdin.buffer if file is None or is_stdin else stack.enter_context(file.open("rb"))
    if stream.isatty():
        say("Type one text per line. Ctrl-D ends.")
    size = os.fstat(stream.fileno()).st_size
    show_progress = stack.enter_context(progress_bar("Classifying", size))
    reader = LineReader(cast(io.BufferedIOBase, stream), encoding, _MAX_LINE_LENGTH)
    for lines in reader:
        yield lines
        show_progress(reader.bytes_read)


def _in_batches(groups: Iterable[list[str]]) -> Iterator[list[str]]:
    for group in groups:
        for start in range(0, len(group), _BATCH_TEXTS):
            yield group[start : start + _BATCH_TEXTS]


def _outcomes(channel: Channel, target: str, texts: list[str], top_k: int) -> list[Outcome]:
    """A batch that is past one of the daemon's limits goes in halves."""
    try:
        reply = channel.call(calls.classify_batch(target, texts, top_k, None).unparsed())
        return list(reply["outcomes"])
    except LimitExceeded as error:
        if len(texts) == 1:
            return [{"error": "LimitExceeded", "message": error.message}]
    halves = texts[: len(texts) // 2], texts[len(texts) // 2 :]
    return [outcome for half in halves for outcome in _outcomes(channel, target, half, top_k)]


class _Report:
    """Prints one result per text, in order, and counts the failures."""

    def __init__(self, as_json: bool, *, is_from_file: bool) -> None:
        self._as_json = as_json
        self._is_from_file = is_from_file
        self._texts = 0
        self._failures = 0

    def add(self, texts: Sequence[str], outcomes: Sequence[Outcome]) -> None:
        if self._as_json:
            sys.stdout.writelines(f"{json.dumps(outcome)}\n" for outcome in outcomes)
        elif sys.stdout.isatty():
            rows = [row for pair in zip(texts, outcomes, strict=True) for row in _table_rows(*pair)]
            print_table(["Text", "Label", "Score", ""], rows)
        else:
            sys.stdout.writelines(f"{_plain_line(outcome)}\n" for outcome in outcomes)
        sys.stdout.flush()
        for text, outcome in zip(texts, outcomes, strict=True):
            self._texts += 1
            # A blank line keeps its place in the output, but is nobody's mistake.
            if "error" in outcome and (text or not self._is_from_file):
                self._note_failure(text, outcome)

    def finish(self) -> int:
        """The exit status."""
        if self._failures > _MAX_FAILURES_SHOWN:
            say(f"{self._failures:,} of {self._texts:,} texts failed.")
        return 1 if self._failures else 0

    def _note_failure(self, text: str, outcome: Outcome) -> None:
        self._failures += 1
        if self._failures <= _MAX_FAILURES_SHOWN:
            place = f"{'Line' if self._is_from_file else 'Text'} {self._texts}"
            advice = " Name the file's encoding, as in --encoding cp1252." * (
                self._is_from_file and "\udcff" in text
            )
            say(f"{place}: {outcome['error']}: {outcome['message']}{advice}")


def _plain_line(outcome: Outcome) -> str:
    """Label and score, best first. A failed text has neither, and then its error's name."""
    if "error" in outcome:
        return plain_row(["", "", outcome["error"]])
    pairs = ((category["label"], f"{category['score']:.6f}") for category in outcome["categories"])
    return plain_row([cell for pair in pairs for cell in pair])


def _table_rows(text: str, outcome: Outcome) -> Iterator[list[str]]:
    shown = text if len(text) <= _MAX_TEXT_SHOWN else f"{text[: _MAX_TEXT_SHOWN - 1]}…"
    if "error" in outcome:
        yield [shown, "", "", outcome["error"]]
        return
    remarks = ", ".join(flag for flag in ("truncated", "unreliable") if outcome.get(flag))
    for category in outcome["categories"]:
        yield [shown, category["label"], f"{category['score']:.4f}", remarks]
        shown = remarks = ""
