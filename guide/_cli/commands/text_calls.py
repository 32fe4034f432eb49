"""`guide classify`, `guide embed` and `guide rerank`."""

import sys
from collections.abc import Callable, Iterator
from typing import Annotated, Any

from guide._cli.inputs import AsLines, TargetName, daemon_channel
from guide._cli.output import plain_row, print_lines, print_table
from guide._cli.parsing import Argument, Option, UsageError
from guide._cli.texts import (
    Answers,
    Outcome,
    Show,
    TextSource,
    answers_to,
    print_back,
    print_outcomes,
)
from guide._client import calls
from guide._tables.opening import Entry
from guide._tables.table import TextTable, Value, inert
from guide._tasks.classify import DEFAULT_TOP_K, Classify, ClassifyBatch
from guide._tasks.embed import Embed
from guide._tasks.rerank import Rerank
from guide._tasks.task import Task

_MAX_TEXT_SHOWN = 50
# Long enough for a memory image, which gives a text that is too short the one label `und`.
_PROBE = "some more words " * 12


def classify(
    target: TargetName,
    source: TextSource,
    top_k: Annotated[
        int | None, Option(min=0, help="Categories per text: 5, or 1 in a table. 0 is all.")
    ] = None,
    as_json: AsLines = False,
) -> int:
    """Classify texts. A table comes back with label, score, version and error added."""
    with source.opened("Classifying") as (table, batches), daemon_channel() as channel:
        table = None if as_json else table
        if table and top_k == 0:
            raise UsageError("a table needs a --top-k of 1 or more. For all, add --json.")
        count = (1 if table else DEFAULT_TOP_K) if top_k is None else top_k

        def ask(texts: list[str]) -> list[Outcome]:
            reply = channel.call(calls.ask(ClassifyBatch(target, texts, count)).unparsed())
            version = {"version": reply["version"]} if table else {}
            return [outcome | version for outcome in reply["outcomes"]]

        ask([])  # A wrong target fails before any input is waited for.
        if table and count > 1 and not sys.stdout.isatty():
            # The header comes first, and only an answer tells how many labels the model has.
            count = len(channel.call(calls.ask(Classify(target, _PROBE, count))).categories)
        show = _printer(table, count, as_json=as_json)
        return source.show_all((answers_to(batch, ask) for batch in batches), show)


def _printer(table: TextTable | None, top_k: int, *, as_json: bool) -> Show:
    if as_json:
        return print_outcomes
    if sys.stdout.isatty():
        return _print_for_reading
    if table is None:
        return lambda answers: print_lines(_plain_line(outcome) for _, outcome in answers)

    ranks = ["", *(f"_{rank}" for rank in range(2, top_k + 1))]
    pairs = [f"{name}{rank}" for rank in ranks for name in ("label", "score")]
    return print_back(table, [*pairs, "version", "error"], lambda each: _added_cells(each, top_k))


def _plain_line(outcome: Outcome) -> str:
    """Label and score, best first. A failed text has neither, and then its error's name."""
    if "error" in outcome:
        return plain_row(["", "", outcome["error"]])
    pairs = ((category["label"], f"{category['score']:.6f}") for category in outcome["categories"])
    return plain_row([cell for pair in pairs for cell in pair])


def _added_cells(outcome: Outcome, top_k: int) -> list[Value]:
    categories = outcome.get("categories", ())
    cells: list[Value] = [category[key] for category in categories for key in ("label", "score")]
    cells += [None] * (2 * top_k - len(cells))
    error = outcome.get("error")
    return [*cells, None if error else outcome["version"], error]


def _print_for_reading(answers: Answers) -> None:
    rows = [row for entry, outcome in answers for row in _readable_rows(entry.text, outcome)]
    print_table(["Text", "Label", "Score", ""], rows)


def _readable_rows(text: str, outcome: Outcome) -> Iterator[list[str]]:
    shown = text if len(text) <= _MAX_TEXT_SHOWN else f"{text[: _MAX_TEXT_SHOWN - 1]}…"
    if "error" in outcome:
        yield [shown, "", "", outcome["error"]]
        return
    remarks = ", ".join(flag for flag in ("truncated", "unreliable") if outcome.get(flag))
    for category in outcome["categories"]:
        yield [shown, category["label"], f"{category['score']:.4f}", remarks]
        shown = remarks = ""


def embed(target: TargetName, source: TextSource, as_json: AsLines = False) -> int:
    """Print each text's embedding on a line of its own."""
    show = print_outcomes if as_json else _print_numbers
    return _answer(source, "embedding", lambda texts: Embed(target, texts), show)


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
    status = _answer(source, "score", lambda texts: Rerank(target, query, texts), show)
    if scored:
        scored.sort(key=lambda pair: -pair[0])
        rows = [(f"{score:.6f}", entry.row.line, inert(entry.text)) for score, entry in scored]
        print_table(["Score", "Line", "Text"], rows)
    return status


def _print_numbers(answers: Answers) -> None:
    embeddings = (outcome.get("embedding", ()) for _, outcome in answers)
    print_lines(plain_row([f"{number:.9g}" for number in each]) for each in embeddings)


def _answer(
    source: TextSource, key: str, task_for: Callable[[list[str]], Task[Any]], show: Show
) -> int:
    """Each outcome holds its answer under `key`, and the reply lists them under its plural."""
    with source.opened("Working") as (_, batches), daemon_channel() as channel:

        def ask(texts: list[str]) -> list[Outcome]:
            reply = channel.call(calls.ask(task_for(texts)).unparsed())
            return [{key: each, "version": reply["version"]} for each in reply[f"{key}s"]]

        ask([])  # A wrong target or query fails before any input is waited for.
        return source.show_all((answers_to(batch, ask) for batch in batches), show)
