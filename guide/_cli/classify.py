"""`guide classify`."""

from collections.abc import Iterable, Sequence
from contextlib import ExitStack, closing
from typing import Annotated

import typer

from guide._cli.classify_output import Answer, Outcome, printer_for
from guide._cli.file_input import Column, Encoding, HasHeader, TextFile, texts_from, with_progress
from guide._cli.options import TargetName
from guide._cli.tally import Tally
from guide._client import calls
from guide._client.channel import Channel
from guide._errors import LimitExceeded
from guide._paths import Paths
from guide._tables.table import Row
from guide._tables.texts import Entry

_USUAL_TOP_K = 5


def classify(
    target: TargetName,
    texts: Annotated[
        list[str] | None,
        typer.Argument(help="Without any, they come from --file or standard input."),
    ] = None,
    file: TextFile = None,
    column: Column = None,
    has_header: HasHeader = None,
    encoding: Encoding = None,
    top_k: Annotated[
        int | None,
        typer.Option(min=0, help="Categories per text: 5, or 1 in a table. 0 is all."),
    ] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print one outcome per line.")] = False,
) -> None:
    """Classify texts. A table comes back with label, score, version and error added."""
    if texts and (file or column):
        raise typer.BadParameter(f"give texts or {'--file' if file else '--column'}, not both.")
    with ExitStack() as stack:
        batches: Iterable[list[Entry]]
        if texts:
            table = None
            batches = [[Entry(text, Row(number, [text])) for number, text in enumerate(texts, 1)]]
        else:
            source = stack.enter_context(texts_from(file, column, encoding, has_header))
            table = None if as_json else source.table
            batches = stack.enter_context(closing(with_progress(source, "Classifying")))
        if table and top_k == 0:
            raise typer.BadParameter("a table needs a --top-k of 1 or more. For all, add --json.")
        if top_k is None:
            top_k = 1 if table else _USUAL_TOP_K

        channel = stack.enter_context(closing(Channel(Paths.find())))
        _ask(channel, target, [], top_k)  # A wrong target fails before any input is waited for.
        show = printer_for(table, top_k, as_json=as_json)
        tally = Tally("text", is_from_file=not texts)
        for batch in batches:
            answers = _ask(channel, target, batch, top_k)
            show(answers)
            for entry, outcome, _ in answers:
                tally.add(entry, outcome)
    raise typer.Exit(tally.finish())


def _ask(channel: Channel, target: str, batch: Sequence[Entry], top_k: int) -> list[Answer]:
    """A batch that is past one of the daemon's limits goes in halves."""
    texts = [entry.text for entry in batch]
    try:
        reply = channel.call(calls.classify_batch(target, texts, top_k, None).unparsed())
    except LimitExceeded as error:
        if len(batch) <= 1:
            failure = {"error": "LimitExceeded", "message": error.message}
            return [Answer(entry, failure, None) for entry in batch]
        halves = batch[: len(batch) // 2], batch[len(batch) // 2 :]
        return [answer for half in halves for answer in _ask(channel, target, half, top_k)]
    return [
        Answer(entry, _unreadable(entry.problem) if entry.problem else outcome, reply["version"])
        for entry, outcome in zip(batch, reply["outcomes"], strict=True)
    ]


def _unreadable(problem: str) -> Outcome:
    return {"error": "EmptyOrInvalidInput", "message": problem}
