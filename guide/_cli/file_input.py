"""The options of commands that read texts from a file, and the way to read with them."""

import codecs
from collections.abc import Generator, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated

import typer

from guide._cli.output import progress_bar, say
from guide._tables.errors import WhichColumn
from guide._tables.texts import Entry, Texts, open_texts


def _known_encoding(encoding: str | None) -> str | None:
    try:
        b"\0".decode(codecs.lookup(encoding or "utf-8").name, "replace")
    except (LookupError, UnicodeError):
        raise typer.BadParameter(f"{encoding} is not a known encoding. Try cp1252.") from None
    return encoding


TextFile = Annotated[
    Path | None,
    typer.Option(
        "--file",
        "-f",
        exists=True,
        dir_okay=False,
        allow_dash=True,
        help="One text per line, or a table: CSV, TSV or JSON Lines.",
    ),
]
Column = Annotated[
    str | None,
    typer.Option("--column", "-c", help="The table's column of texts: a name, or a number from 1."),
]
TextColumn = Annotated[
    str | None,
    typer.Option("--text-column", "--column", help="The column of texts: a name or a number."),
]
LabelColumn = Annotated[
    str | None, typer.Option("--label-column", help="The column of labels: a name or a number.")
]
Encoding = Annotated[
    str | None,
    typer.Option(
        "--encoding",
        callback=_known_encoding,
        help="The file's, such as cp1252. UTF-8, -16 and -32 need none.",
    ),
]
HasHeader = Annotated[
    bool | None,
    typer.Option(
        "--header/--no-header",
        show_default=False,
        help="Whether the table has a row of column names. The default is to look.",
    ),
]


@contextmanager
def columns_as_usage() -> Iterator[None]:
    """Within this, a missing or wrong choice of column is a usage error."""
    try:
        yield
    except WhichColumn as error:
        say(error.message)  # Not in typer's box, which would break the names across lines.
        raise typer.Exit(2) from None


@contextmanager
def texts_from(
    file: Path | None, column: str | None, encoding: str | None, has_header: bool | None = None
) -> Iterator[Texts]:
    """The texts of `--file`, or of standard input. Iterate for strings, or use `batches()`."""
    with columns_as_usage(), open_texts(file, column, encoding, has_header) as texts:
        for note in texts.table.notes if texts.table else ():
            say(note)
        yield texts


def with_progress(source: Texts, activity: str) -> Generator[list[Entry], None, None]:
    """The batches. Close this before an error is shown, or the bar is drawn over it."""
    if source.reader.is_typed:
        say("Type one text per line. Ctrl-D ends.")
    with progress_bar(activity, source.reader.size) as show_progress:
        for batch in source.batches():
            yield batch
            show_progress(source.reader.bytes_read)
