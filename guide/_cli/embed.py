"""`guide embed` and `guide rerank`."""

import json
from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

import typer

from guide._cli.file_input import Column, Encoding, HasHeader, TextFile, texts_from, with_progress
from guide._cli.options import TargetName
from guide._cli.output import plain_row, print_table, say
from guide._client import calls
from guide._client.channel import Channel
from guide._errors import EmptyOrInvalidInput, GuideError, LimitExceeded
from guide._paths import Paths
from guide._tables.delimited import inert
from guide._tables.lines import lookalike_note
from guide._tables.table import Row
from guide._tables.texts import Entry

GivenTexts = Annotated[
    list[str] | None, typer.Argument(help="Without any, they come from --file or standard input.")
]
AsLines = Annotated[bool, typer.Option("--json", help="Print one object per text, in order.")]

_MAX_FAILURES_SHOWN = 5


def embed(
    target: TargetName,
    texts: GivenTexts = None,
    file: TextFile = None,
    column: Column = None,
    has_header: HasHeader = None,
    encoding: Encoding = None,
    as_json: AsLines = False,
) -> None:
    """Print each text's embedding on a line of its own."""
    source = _Source(texts, file, column, encoding, has_header)
    asker = _Asker("embedding", lambda batch: calls.embed(target, batch, None).unparsed())
    for _, outcome in asker.outcomes(source):
        numbers = [f"{number:.9g}" for number in outcome.get("embedding", ())]
        print(json.dumps(outcome) if as_json else plain_row(numbers), flush=True)
    raise typer.Exit(asker.finish())


def rerank(
    target: TargetName,
    query: Annotated[str, typer.Argument(help="What the texts are scored against.")],
    texts: GivenTexts = None,
    file: TextFile = None,
    column: Column = None,
    has_header: HasHeader = None,
    encoding: Encoding = None,
    as_json: AsLines = False,
) -> None:
    """Score texts against a query. Prints score, line and text, best first."""
    source = _Source(texts, file, column, encoding, has_header)
    asker = _Asker("score", lambda batch: calls.rerank(target, query, batch, None).unparsed())
    scored = []
    for entry, outcome in asker.outcomes(source):
        if as_json:
            print(json.dumps(outcome), flush=True)
        elif "score" in outcome:
            scored.append((outcome["score"], entry))
    if scored:
        scored.sort(key=lambda pair: -pair[0])
        rows = [(f"{score:.6f}", entry.row.line, inert(entry.text)) for score, entry in scored]
        print_table(["Score", "Line", "Text"], rows)
    raise typer.Exit(asker.finish())


@dataclass(frozen=True)
class _Source:
    texts: list[str] | None
    file: Path | None
    column: str | None
    encoding: str | None
    has_header: bool | None

    def __post_init__(self) -> None:
        if self.texts and (self.file or self.column):
            raise typer.BadParameter("give texts, or --file and --column, not both.")

    def batches(self) -> Generator[list[Entry], None, None]:
        if self.texts:
            yield [Entry(text, Row(number, [text])) for number, text in enumerate(self.texts, 1)]
            return
        with texts_from(self.file, self.column, self.encoding, self.has_header) as texts:
            yield from with_progress(texts, "Working")


class _Asker:
    """These calls fail as a whole, but here a bad text costs only its own line."""

    def __init__(self, key: str, call: Callable[[list[str]], calls.Call[calls.Parameters]]) -> None:
        self._key = key
        self._call = call
        self._failures = 0

    def outcomes(self, source: _Source) -> Iterator[tuple[Entry, dict[str, Any]]]:
        may_note = not source.texts
        with closing(Channel(Paths.find())) as channel, closing(source.batches()) as batches:
            self._ask(channel, [])  # A wrong target or query fails before any input is waited for.
            for batch in batches:
                answers = iter(self._ask(channel, [entry.text for entry in batch if entry.text]))
                for entry in batch:
                    if may_note and (note := lookalike_note(entry.row.line, entry.text)):
                        say(note)
                        may_note = False
                    problem = entry.problem or "The text is empty."
                    outcome = (
                        next(answers) if entry.text else _failure(EmptyOrInvalidInput(problem))
                    )
                    # A blank line or cell keeps its place in the output, but is nobody's mistake.
                    if "error" in outcome and (source.texts or entry.problem or entry.text.strip()):
                        self._tell(
                            f"{'Text' if source.texts else 'Line'} {entry.row.line}", outcome
                        )
                    yield entry, outcome

    def finish(self) -> int:
        """The exit status."""
        if self._failures > _MAX_FAILURES_SHOWN:
            say(f"{self._failures:,} texts failed.")
        return 1 if self._failures else 0

    def _ask(self, channel: Channel, texts: Sequence[str]) -> list[dict[str, Any]]:
        try:
            reply = channel.call(self._call(list(texts)))
        except (EmptyOrInvalidInput, LimitExceeded) as error:
            if not texts:
                raise
            if len(texts) == 1:
                return [_failure(error)]
            half = len(texts) // 2
            return self._ask(channel, texts[:half]) + self._ask(channel, texts[half:])
        return [{self._key: each, "version": reply["version"]} for each in reply[f"{self._key}s"]]

    def _tell(self, place: str, outcome: dict[str, Any]) -> None:
        self._failures += 1
        if self._failures <= _MAX_FAILURES_SHOWN:
            say(f"{place}: {outcome['error']}: {outcome['message']}")


def _failure(error: GuideError) -> dict[str, Any]:
    return {"error": type(error).__name__, "message": error.message.removeprefix("texts[0]: ")}
