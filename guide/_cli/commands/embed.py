"""`guide embed` and `guide rerank`."""

from collections.abc import Callable
from typing import Annotated, Any

from guide._cli.inputs import AsLines, TargetName, daemon_channel
from guide._cli.output import plain_row, print_lines, print_table
from guide._cli.parsing import Argument
from guide._cli.texts import Answers, Outcome, Show, TextSource, answers_to, print_outcomes
from guide._client import calls
from guide._tables.delimited import inert
from guide._tables.opening import Entry


def embed(target: TargetName, source: TextSource, as_json: AsLines = False) -> int:
    """Print each text's embedding on a line of its own."""
    show = print_outcomes if as_json else _print_numbers
    return _answer(source, "embedding", lambda texts: calls.embed(target, texts, None), show)


def rerank(
    target: TargetName,
    query: Annotated[str, Argument(help="What the texts are scored against.")],
    source: TextSource,
    as_json: AsLines = False,
) -> int:
    """Score texts against a query. Prints score, line and text, best first."""
    scored: list[tuple[float, Entry]] = []

    def keep(answers: Answers) -> None:
        scored.extend((each["score"], entry) for entry, each in answers if "score" in each)

    show = print_outcomes if as_json else keep
    status = _answer(source, "score", lambda texts: calls.rerank(target, query, texts, None), show)
    if scored:
        scored.sort(key=lambda pair: -pair[0])
        rows = [(f"{score:.6f}", entry.row.line, inert(entry.text)) for score, entry in scored]
        print_table(["Score", "Line", "Text"], rows)
    return status


def _print_numbers(answers: Answers) -> None:
    embeddings = (outcome.get("embedding", ()) for _, outcome in answers)
    print_lines(plain_row([f"{number:.9g}" for number in each]) for each in embeddings)


def _answer(
    source: TextSource, key: str, call_for: Callable[[list[str]], calls.Call[Any]], show: Show
) -> int:
    """Each outcome holds its answer under `key`, and the reply lists them under its plural."""
    with source.opened("Working") as (_, batches), daemon_channel() as channel:

        def ask(texts: list[str]) -> list[Outcome]:
            reply = channel.call(call_for(texts).unparsed())
            return [{key: each, "version": reply["version"]} for each in reply[f"{key}s"]]

        ask([])  # A wrong target or query fails before any input is waited for.
        return source.show_all((answers_to(batch, ask) for batch in batches), show)
