"""`guide embed` and `guide rerank`."""

import json
from collections.abc import Callable
from typing import Annotated, Any

from guide._cli.home import daemon_channel
from guide._cli.options import AsLines, TargetName
from guide._cli.outcomes import Answers, Outcome, answers_to
from guide._cli.output import plain_row, print_lines, print_table
from guide._cli.parameters import Argument
from guide._cli.text_source import TextSource
from guide._client import calls
from guide._tables.delimited import inert
from guide._tables.texts import Entry


def embed(target: TargetName, source: TextSource, as_json: AsLines = False) -> int:
    """Print each text's embedding on a line of its own."""

    def show(answers: Answers) -> None:
        print_lines(json.dumps(each) if as_json else _numbers(each) for _, each in answers)

    return _answer(source, "embedding", lambda texts: calls.embed(target, texts, None), show)


def rerank(
    target: TargetName,
    query: Annotated[str, Argument(help="What the texts are scored against.")],
    source: TextSource,
    as_json: AsLines = False,
) -> int:
    """Score texts against a query. Prints score, line and text, best first."""
    scored: list[tuple[float, Entry]] = []

    def take(answers: Answers) -> None:
        if as_json:
            print_lines(json.dumps(outcome) for _, outcome in answers)
        else:
            scored.extend((each["score"], entry) for entry, each in answers if "score" in each)

    status = _answer(source, "score", lambda texts: calls.rerank(target, query, texts, None), take)
    if scored:
        scored.sort(key=lambda pair: -pair[0])
        rows = [(f"{score:.6f}", entry.row.line, inert(entry.text)) for score, entry in scored]
        print_table(["Score", "Line", "Text"], rows)
    return status


def _numbers(outcome: Outcome) -> str:
    return plain_row([f"{number:.9g}" for number in outcome.get("embedding", ())])


def _answer(
    source: TextSource,
    key: str,
    call_for: Callable[[list[str]], calls.Call[Any]],
    take: Callable[[Answers], None],
) -> int:
    """Each outcome holds its answer under `key`, and the reply lists them under its plural."""
    tally = source.new_tally()
    with source.opened("Working") as (_, batches), daemon_channel() as channel:

        def ask(texts: list[str]) -> list[Outcome]:
            reply = channel.call(call_for(texts).unparsed())
            return [{key: each, "version": reply["version"]} for each in reply[f"{key}s"]]

        ask([])  # A wrong target or query fails before any input is waited for.
        for batch in batches:
            answers = answers_to(batch, ask)
            take(answers)
            tally.add(answers)
    return tally.finish()
