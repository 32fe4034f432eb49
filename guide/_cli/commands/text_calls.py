"""`guide classify`, `guide embed` and `guide rerank`."""

import sys
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Annotated, Any

from guide._cli.inputs import AsLines, Digest, InputFile, TargetName, daemon_channel
from guide._cli.output import plain_row, print_lines, print_table
from guide._cli.parsing import Argument, Option, UsageError
from guide._cli.texts import (
    FLAGS,
    Answers,
    Outcome,
    Show,
    TextSource,
    answers_to,
    answers_to_each,
    category_cells,
    failure,
    print_back,
    print_outcomes,
    shortened,
)
from guide._client import calls
from guide._tables.table import TextTable, Value, inert
from guide._tasks.classify import DEFAULT_TOP_K, Classify, ClassifyBatch
from guide._tasks.classify_image import ClassifyImage
from guide._tasks.embed import Embed
from guide._tasks.long_text import EMBED_MODES, MODES, too_long
from guide._tasks.rerank import Rerank
from guide._tasks.task import Task

# Long enough for a memory image, which gives a text that is too short the one label `und`.
_PROBE = "some more words " * 12


@dataclass(frozen=True)
class Reading:
    """The options that all three commands have."""

    long_text: Annotated[
        str | None,
        Option(
            metavar="MODE",
            help="For a text that is too long: truncate (the default), refuse, or the mean or max "
            "of its passages. Embeddings have no max.",
        ),
    ] = None
    flags: Annotated[
        bool, Option("--flags", help="Add whether each was truncated, and unreliable, to the rows.")
    ] = False
    digest: Digest = None

    def require_one_of(self, modes: Sequence[str]) -> None:
        if self.long_text not in (None, *modes):
            raise UsageError(f"--long-text must be one of {', '.join(modes)}.")

    def advice(self, mode: str) -> str:
        return f"--long-text {mode} reads all." if self.long_text is None else ""

    def marks(self, outcome: Outcome) -> list[str]:
        """For the end of a plain row: each flag's name, or an empty field."""
        return [flag if outcome.get(flag) else "" for flag in FLAGS] if self.flags else []


@dataclass(frozen=True)
class Question:
    """What is asked of each text, if not the model's own labels for it alone."""

    labels: Annotated[
        str | None,
        Option(metavar="A,B", help="Your own, for an entailment model or an embedder."),
    ] = None
    template: Annotated[
        str | None, Option(help="A sentence in which {} stands for each of --labels.")
    ] = None
    multi_label: Annotated[
        bool, Option("--multi-label", help="Score each of --labels by itself.")
    ] = False
    text_pair: Annotated[
        str | None, Option(help="The second text of a pair, whose first is each text.")
    ] = None

    def __post_init__(self) -> None:
        if self.labels is None and (self.template is not None or self.multi_label):
            raise UsageError("--template and --multi-label go with --labels.")
        if self.labels is not None and self.text_pair is not None:
            raise UsageError("give --text-pair or --labels, not both.")

    def parameters(self) -> dict[str, Any]:
        if self.labels is None:
            return {} if self.text_pair is None else {"text_pair": self.text_pair}
        labels = [label.strip() for label in self.labels.split(",")]
        return {"labels": labels, "template": self.template, "multi_label": self.multi_label}


def classify(
    target: TargetName,
    source: TextSource,
    question: Question,
    reading: Reading,
    top_k: Annotated[
        int | None, Option(min=0, help="Categories per text: 5, or 1 in a table. 0 is all.")
    ] = None,
    images: Annotated[
        list[Path] | None,
        InputFile("--image", allow_dash=True, help="An image file, in place of texts. Repeatable."),
    ] = None,
    as_json: AsLines = False,
) -> int:
    """Classify texts or images. A table comes back with label, score, version and error added."""
    if images:
        from guide._cli.image_files import classify_images

        if (source, question, reading) != (
            TextSource(),
            Question(),
            Reading(digest=reading.digest),
        ):
            raise UsageError("--image goes with no texts, and only --top-k, --digest and --json.")
        return classify_images(
            ClassifyImage(target, "", top_k, digest=reading.digest), images, as_json
        )
    reading.require_one_of(MODES)
    asked: dict[str, Any] = question.parameters() | {"digest": reading.digest}
    with source.opened("Classifying") as (table, batches), daemon_channel() as channel:
        table = None if as_json else table
        if table and top_k == 0:
            raise UsageError("a table needs a --top-k of 1 or more. For all, add --json.")
        count = (1 if table else DEFAULT_TOP_K) if top_k is None else top_k

        def call(task: Task[Any]) -> Outcome:
            return channel.call(calls.ask(task).unparsed())

        def ask(texts: list[str]) -> list[Outcome]:
            reply = call(ClassifyBatch(target, texts, count, reading.long_text, **asked))
            version = {"version": reply["version"]} if table else {}
            return [outcome | version for outcome in reply["outcomes"]]

        def ask_of_pair(texts: list[str]) -> list[Outcome]:
            reply = call(Classify(target, texts[0], count, reading.long_text, **asked))
            left_out = ("digest",) if table else ("digest", "version")
            return [{key: value for key, value in reply.items() if key not in left_out}]

        # A wrong target or question fails before any input is waited for.
        if question.parameters() or (table and count > 1 and not sys.stdout.isatty()):
            # A header comes first, and only an answer tells how many labels the model has.
            given = len(call(Classify(target, _PROBE, count, **asked))["categories"])
            count = count and given
        else:
            ask([])
        if question.text_pair is None:
            answered = (answers_to(batch, ask) for batch in batches)
        else:
            answered = (answers_to_each(batch, ask_of_pair) for batch in batches)
        show = print_outcomes if as_json else _printer(table, count, reading)
        return source.show_all(answered, show, reading.advice("mean or max"))


def _printer(table: TextTable | None, top_k: int, reading: Reading) -> Show:
    if sys.stdout.isatty():
        return _print_for_reading
    if table is None:
        return lambda answers: print_lines(
            plain_row(category_cells(outcome) + reading.marks(outcome)) for _, outcome in answers
        )

    ranks = ["", *(f"_{rank}" for rank in range(2, top_k + 1))]
    pairs = [f"{name}{rank}" for rank in ranks for name in ("label", "score")]
    flags = FLAGS if reading.flags else ()
    columns = [*pairs, "version", "error", *flags]
    return print_back(table, columns, lambda each: _added_cells(each, top_k, flags))


def _added_cells(outcome: Outcome, top_k: int, flags: Sequence[str]) -> list[Value]:
    categories = outcome.get("categories", ())
    cells: list[Value] = [category[key] for category in categories for key in ("label", "score")]
    cells += [None] * (2 * top_k - len(cells))
    if error := outcome.get("error"):
        return [*cells, None, error, *[None] * len(flags)]
    return [*cells, outcome["version"], None, *(outcome.get(flag, False) for flag in flags)]


def _print_for_reading(answers: Answers) -> None:
    rows = [row for entry, outcome in answers for row in _readable_rows(entry.text, outcome)]
    print_table(["Text", "Label", "Score", ""], rows)


def _readable_rows(text: str, outcome: Outcome) -> Iterator[list[str]]:
    shown = shortened(text)
    if "error" in outcome:
        yield [shown, "", "", outcome["error"]]
        return
    remarks = ", ".join(flag for flag in FLAGS if outcome.get(flag))
    for category in outcome["categories"]:
        yield [shown, category["label"], f"{category['score']:.4f}", remarks]
        shown = remarks = ""


def embed(
    target: TargetName,
    source: TextSource,
    reading: Reading,
    prompt_name: Annotated[str | None, Option(help="One of the model's own prompts.")] = None,
    dimensions: Annotated[int | None, Option(min=1, help="Keep the first so many numbers.")] = None,
    as_json: AsLines = False,
) -> int:
    """Print each text's embedding on a line of its own."""
    reading.require_one_of(EMBED_MODES)

    def print_numbers(answers: Answers) -> None:
        print_lines(
            plain_row([*(f"{n:.9g}" for n in each.get("embedding", ())), *reading.marks(each)])
            for _, each in answers
        )

    # Only a text shows whether the model has this prompt, and so many numbers.
    first = [] if prompt_name is None and not dimensions else [_PROBE]
    task = Embed(target, first, prompt_name=prompt_name, dimensions=dimensions)
    return _answer(source, reading, task, print_outcomes if as_json else print_numbers)


def rerank(
    target: TargetName,
    query: Annotated[str, Argument(help="What the texts are scored against.")],
    source: TextSource,
    reading: Reading,
    as_json: AsLines = False,
) -> int:
    """Score texts against a query. Prints score, line and text, best first."""
    reading.require_one_of(MODES)
    scored: Answers = []

    def keep(answers: Answers) -> None:
        scored.extend((entry, each) for entry, each in answers if "score" in each)

    task = Rerank(target, query, [])
    status = _answer(source, reading, task, print_outcomes if as_json else keep)
    if scored:
        scored.sort(key=lambda pair: -pair[1]["score"])
        rows = [
            (f"{each['score']:.6f}", entry.row.line, inert(entry.text), *reading.marks(each))
            for entry, each in scored
        ]
        print_table(["Score", "Line", "Text", *reading.marks({})], rows)
    return status


def _answer(source: TextSource, reading: Reading, first: Embed | Rerank, show: Show) -> int:
    """`first` is asked before any input is waited for, so that a wrong target fails at once."""
    key, mode = ("embedding", "mean") if isinstance(first, Embed) else ("score", "max")
    # The daemon would refuse a whole batch, where only one line should fail.
    refuses = reading.long_text == "refuse"
    first.long_text, first.digest = None if refuses else reading.long_text, reading.digest
    with source.opened("Working") as (_, batches), daemon_channel() as channel:

        def ask(texts: list[str]) -> list[Outcome]:
            task: Task[Any] = replace(first, texts=texts)
            reply = channel.call(calls.ask(task).unparsed())
            outcomes = [{key: each, "version": reply["version"]} for each in reply[f"{key}s"]]
            for at in reply.get("truncated", ()):
                outcomes[at] = (
                    failure(too_long()) if refuses else outcomes[at] | {"truncated": True}
                )
            return outcomes

        ask(first.texts)
        answered = (answers_to(batch, ask) for batch in batches)
        return source.show_all(answered, show, reading.advice(mode))
