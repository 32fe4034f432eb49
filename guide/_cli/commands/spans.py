"""`guide split` and `guide entities`, whose answers are any number of spans of each text."""

import sys
from collections.abc import Callable, Iterator, Sequence
from typing import Annotated, Any

from guide._cli.inputs import AsLines, Digest, TargetName, daemon_channel
from guide._cli.output import print_table
from guide._cli.parsing import Option
from guide._cli.texts import (
    Answers,
    Outcome,
    Show,
    TextSource,
    answers_to_each,
    print_back,
    print_outcomes,
)
from guide._client import calls
from guide._tables.opening import Entry
from guide._tables.table import TextTable, inert
from guide._tasks.entities import FindEntities
from guide._tasks.split import Split
from guide._tasks.task import Task


def split(
    target: TargetName,
    source: TextSource,
    max_tokens: Annotated[
        int | None, Option(min=1, help="The most in a passage. The default is all that fit.")
    ] = None,
    overlap_tokens: Annotated[
        int | None, Option(min=0, help="The most that a passage repeats of the one before it.")
    ] = None,
    digest: Digest = None,
    as_json: AsLines = False,
) -> int:
    """Cut texts into passages that a model reads whole. Prints a row for each passage."""

    def task_for(text: str) -> Split:
        return Split(target, text, max_tokens, overlap_tokens, digest=digest)

    columns = ("start", "end", "tokens", "passage")
    return _answer(source, task_for, "passages", None if as_json else columns)


def entities(
    target: TargetName, source: TextSource, digest: Digest = None, as_json: AsLines = False
) -> int:
    """Find the names in texts. Prints a row for each entity."""

    def task_for(text: str) -> FindEntities:
        return FindEntities(target, text, digest=digest)

    columns = ("label", "score", "start", "end", "entity")
    return _answer(source, task_for, "entities", None if as_json else columns)


def _answer(
    source: TextSource,
    task_for: Callable[[str], Task[Any]],
    key: str,
    columns: Sequence[str] | None,
) -> int:
    """The reply lists the spans under `key`. The last of the `columns` is a span's own text."""
    with source.opened("Working") as (table, batches), daemon_channel() as channel:

        def ask(texts: list[str]) -> list[Outcome]:
            reply = channel.call(calls.ask(task_for(texts[0])).unparsed())
            return [{key: reply[key], "version": reply["version"]}]

        ask(["a"])  # A wrong target or option fails before any input is waited for.
        show = _printer(table, key, columns) if columns else print_outcomes
        return source.show_all((answers_to_each(batch, ask) for batch in batches), show)


def _printer(table: TextTable | None, key: str, columns: Sequence[str]) -> Show:
    def spans_in(entry: Entry, outcome: Outcome) -> Iterator[Outcome]:
        for span in outcome.get(key, ()):
            yield span | {columns[-1]: entry.text[span["start"] : span["end"]]}

    def print_plain(answers: Answers) -> None:
        rows = [
            [entry.row.line, *(inert(span[name]) for name in columns)]
            for entry, outcome in answers
            for span in spans_in(entry, outcome)
        ]
        if rows:
            print_table(["Line", *map(str.capitalize, columns)], rows)

    if table is None or sys.stdout.isatty():
        return print_plain

    names = [*(name for name in columns if name != "passage"), "version", "error"]
    print_rows = print_back(table, names, lambda span: [span.get(name) for name in names])

    def rows_of(entry: Entry, outcome: Outcome) -> Iterator[tuple[Entry, Outcome]]:
        """A text is printed once. On every row, it would make the output grow as its square."""
        if not outcome.get(key):
            yield entry, outcome
            return
        blank = table.with_cell(entry.row, entry.column, "")
        for place, span in enumerate(spans_in(entry, outcome)):
            if "passage" in span:
                row = table.with_cell(blank, entry.column, span["passage"])
            else:
                row = blank if place else entry.row
            yield entry._replace(row=row), outcome | span

    return lambda answers: print_rows([row for each in answers for row in rows_of(*each)])
