"""`guide classify`."""

import sys
from collections.abc import Iterator
from typing import Annotated

from guide._cli.inputs import AsLines, TargetName, daemon_channel
from guide._cli.output import plain_row, print_lines, print_table
from guide._cli.parsing import Option, UsageError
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
from guide._tables.table import TextTable, Value
from guide._texts import DEFAULT_TOP_K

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
            reply = channel.call(calls.classify_batch(target, texts, count, None).unparsed())
            version = {"version": reply["version"]} if table else {}
            return [outcome | version for outcome in reply["outcomes"]]

        ask([])  # A wrong target fails before any input is waited for.
        if table and count > 1 and not sys.stdout.isatty():
            # The header comes first, and only an answer tells how many labels the model has.
            count = len(channel.call(calls.classify(target, _PROBE, count, None)).categories)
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
