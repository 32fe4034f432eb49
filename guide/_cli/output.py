"""Results go to standard output, as tables on a terminal and plain lines in a pipe."""

import json
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from guide._client import calls
from guide._client.channel import Channel
from guide._paths import Paths
from guide._results import Target
from guide._wording import printable


def ask_daemon(call: calls.Call[calls.Result], *, start: bool = True) -> calls.Result:
    channel = Channel(Paths.find(), start=start)
    try:
        return channel.call(call)
    finally:
        channel.close()


def say(message: str) -> None:
    """Tell the user something that is not a result."""
    print(printable(message), file=sys.stderr)


def print_json(value: Any) -> None:
    print(json.dumps(value, indent=2 if sys.stdout.isatty() else None), flush=True)


def plain_row(cells: Sequence[object]) -> str:
    return "\t".join("" if cell is None else printable(str(cell)) for cell in cells)


def print_table(headings: Sequence[str], rows: Sequence[Sequence[object]]) -> None:
    if not sys.stdout.isatty():
        sys.stdout.writelines(f"{plain_row(row)}\n" for row in rows)
        return

    from rich.console import Console
    from rich.table import Column, Table
    from rich.text import Text

    columns = [Column(heading, overflow="fold") for heading in headings]
    table = Table(*columns, box=None, pad_edge=False)
    for row in rows:
        table.add_row(*map(Text, plain_row(row).split("\t")))  # Text is never taken for markup.
    Console().print(table)


def print_serving(target: Target) -> None:
    serving = f"version {target.version} serves" if target.version else target.state
    print(printable(f"{target.name}: {serving}"))


def in_megabytes(size: int) -> str:
    return f"{size / 1e6:,.1f} MB"


@contextmanager
def progress_bar(
    title: str, total: float, *, prints_meanwhile: bool = True
) -> Iterator[Callable[[float], None]]:
    """Yields a function that takes how much is done. It never shares a terminal with results."""
    if not total or not sys.stderr.isatty() or (prints_meanwhile and sys.stdout.isatty()):
        yield lambda done: None
        return

    from rich.console import Console
    from rich.progress import Progress

    with Progress(console=Console(stderr=True), transient=True, redirect_stdout=False) as progress:
        task = progress.add_task(title, total=total)
        yield lambda done: progress.update(task, completed=done)
