"""`guide topics`."""

import json
import re
import sys
import unicodedata
from collections.abc import Callable, Iterable, Sequence
from contextlib import ExitStack, closing
from itertools import islice
from pathlib import Path
from typing import Annotated, Any
from urllib.parse import urlsplit

import typer

from guide._cli.file_input import Column, Encoding, HasHeader, TextFile, texts_from
from guide._cli.output import plain_row, print_table, progress_bar
from guide._cli.tally import Tally
from guide._client import calls
from guide._client.channel import Channel
from guide._paths import Paths
from guide._tables.errors import UnreadableFile
from guide._tables.lines import as_utf8
from guide._tables.opening import open_lines, read_table
from guide._tables.table import SAMPLE_LINES, Row, Table
from guide._tables.texts import Entry

Answer = dict[str, Any]
"""host, topics, source and perhaps names; or host, error and message."""
Printer = Callable[[Sequence[Entry], Sequence[Answer]], None]

_MAX_HOST_LENGTH = 253
_AUTHORITY = re.compile(r"([a-zA-Z][a-zA-Z0-9+.-]*:)?//")
_PLAIN_HOST = re.compile(rf"[a-z0-9._-]{{1,{_MAX_HOST_LENGTH}}}")
_HOSTLESS = re.compile(r"(about|blob|data|javascript|mailto|tel|view-source):", re.IGNORECASE)
_HEADINGS = {"domain", "domains", "host", "hosts", "hostname", "origin", "site", "url", "urls"}
_TOP_LEVEL = re.compile(r"\.[a-z][a-z0-9-]+\.?$")  # Tells a host from a rank, a price or a word.
_ADDED_COLUMNS = ("topics", "names", "source", "version", "error")


def topics(
    hosts: Annotated[
        list[str] | None,
        typer.Argument(help="Hosts or URLs. Without any, they come from --file or standard input."),
    ] = None,
    file: TextFile = None,
    column: Column = None,
    has_header: HasHeader = None,
    encoding: Encoding = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print one object per line.")] = False,
) -> None:
    """Give each host the topics that Chrome would, and say whether its list or its model did."""
    if hosts and (file or column):
        raise typer.BadParameter(f"give hosts or {'--file' if file else '--column'}, not both.")
    if file and has_header is None and _starts_with_heading(file, encoding):
        has_header = True
    if file and column is None:
        column = _column_of_hosts(file, encoding, has_header)
    tally = Tally("host", is_from_file=not hosts)
    with ExitStack() as stack:
        channel = stack.enter_context(closing(Channel(Paths.find())))
        source = (
            None if hosts else stack.enter_context(texts_from(file, column, encoding, has_header))
        )
        given = [Entry(host, Row(number, [host])) for number, host in enumerate(hosts or (), 1)]
        _ask(channel, [])  # A missing model fails before any input is waited for.
        show = _printer(source.table if source else None, as_json=as_json)
        show_progress = stack.enter_context(
            progress_bar("Topics", source.reader.size if source else 0)
        )
        for batch in source.batches() if source else [given]:
            answers = _ask(channel, batch)
            show(batch, answers)
            show_progress(source.reader.bytes_read if source else 0)
            for entry, answer in zip(batch, answers, strict=True):
                tally.add(entry, answer)
    raise typer.Exit(tally.finish())


def _starts_with_heading(file: Path, encoding: str | None) -> bool:
    """Above a lone column, only its wording tells a heading from a host."""
    return any(
        len(row.cells) == 1 and row.cells[0].strip().lower() in _HEADINGS
        for row in _sample_of(file, encoding, has_header=False)[1][:1]
    )


def _sample_of(
    file: Path, encoding: str | None, has_header: bool | None
) -> tuple[Sequence[int], list[Row]]:
    """The columns in use and the first rows, or nothing if the file is no table."""
    if not file.is_file():  # A pipe cannot be read twice.
        return [], []
    try:
        with open_lines(file, encoding) as reader:
            table = read_table(reader, has_header=has_header)
            return table.in_use, list(islice(table.rows(), SAMPLE_LINES))
    except UnreadableFile:
        return [], []


def _column_of_hosts(file: Path, encoding: str | None, has_header: bool | None) -> str | None:
    """Its number, if the file starts like a table in which exactly one column holds hosts."""
    columns, rows = _sample_of(file, encoding, has_header)

    def holds_hosts(column: int) -> bool:
        cells = [cell for row in rows if (cell := row.cells[column].strip())]
        return sum(bool(_TOP_LEVEL.search(host_of(cell) or "")) for cell in cells) > len(cells) / 2

    found = list(filter(holds_hosts, columns))
    return str(found[0] + 1) if len(found) == 1 < len(columns) else None


def host_of(text: str) -> str | None:
    """The host as a browser would have it, from itself or a URL."""
    text = text.strip()
    if _PLAIN_HOST.fullmatch(text):  # Nearly every row of a ranking, and urlsplit is slow.
        return text
    # urlsplit would drop a tab, and join two cells into one host.
    if "\t" in text or _HOSTLESS.match(text):
        return None
    text = text.replace("\\", "/")
    try:
        host = urlsplit(text if _AUTHORITY.match(text) else f"//{text}").hostname or ""
        host = host if host.isascii() else ".".join(map(_in_ascii, host.split(".")))
    except ValueError:
        return None
    is_host = len(host) <= _MAX_HOST_LENGTH and host.isprintable() and not set(host) & set(' ,;"')
    return host if host and is_host else None


def _in_ascii(label: str) -> str:
    # Python's IDNA is that of 2003, which respells two letters that browsers now keep.
    if set(label) & set("ßς"):
        return "xn--" + unicodedata.normalize("NFKC", label).encode("punycode").decode()
    return label.encode("idna").decode()


def _ask(channel: Channel, batch: Sequence[Entry]) -> list[Answer]:
    hosts = [host_of(entry.text) for entry in batch]
    result = channel.call(calls.get_topics(filter(None, hosts), None))
    names: Sequence[list[str] | None] = result.names or [None] * len(result.topics)
    found = iter(zip(result.topics, result.sources, names, strict=True))
    answers: list[Answer] = []
    for entry, host in zip(batch, hosts, strict=True):
        if host is None:
            message = entry.problem or "This is not a host or a URL. In a table, give --column."
            answers.append({"error": "EmptyOrInvalidInput", "message": message})
        else:
            ids, source, named = next(found)
            answer = {"host": host, "topics": ids, "source": source, "version": result.version}
            answers.append(answer if named is None else answer | {"names": named})
    return answers


def _cells(answer: Answer, keys: Iterable[str]) -> list[str | None]:
    flat = answer | {
        "topics": " ".join(map(str, answer.get("topics", ()))),
        "names": " | ".join(answer.get("names", ())),
    }
    return [flat.get(key) or None for key in keys]


def _printer(table: Table | None, *, as_json: bool) -> Printer:
    """A table's header is printed at once."""
    keys = ("host", "topics", "source", "names", "error")

    def write(text: str) -> None:
        sys.stdout.buffer.write(as_utf8(text))
        sys.stdout.buffer.flush()

    if as_json:
        return lambda _, answers: write("".join(f"{json.dumps(answer)}\n" for answer in answers))
    if sys.stdout.isatty():
        headings = ["Host", "Topics", "From", "", ""]
        return lambda _, answers: print_table(headings, [_cells(a, keys) for a in answers])
    if table is None:
        return lambda _, answers: write("".join(f"{plain_row(_cells(a, keys))}\n" for a in answers))

    added = table.unused_names(_ADDED_COLUMNS)
    write(table.format_header(added))

    def row(entry: Entry, answer: Answer) -> str:
        cells = _cells(answer, _ADDED_COLUMNS)
        return table.format_row(entry.row, dict(zip(added, cells, strict=True)))

    return lambda entries, answers: write("".join(map(row, entries, answers)))
