"""`guide topics`."""

import json
import sys
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Annotated, ClassVar

from guide._cli.answered_table import AnsweredTable
from guide._cli.home import daemon_channel
from guide._cli.hosts import column_of_hosts, host_of, starts_with_heading
from guide._cli.options import AsLines
from guide._cli.outcomes import Answers, Outcome, invalid
from guide._cli.output import print_lines, print_table
from guide._cli.parameters import Argument
from guide._cli.text_source import TextSource
from guide._client import calls
from guide._client.channel import Channel
from guide._tables.table import Table
from guide._tables.texts import Entry

_SHOWN_COLUMNS = ("host", "topics", "source", "names", "error")
_ADDED_COLUMNS = ("topics", "names", "source", "version", "error")
_NO_HOST = "This is not a host or a URL. In a table, give --column."


@dataclass(frozen=True)
class HostSource(TextSource):
    noun: ClassVar[str] = "host"

    texts: Annotated[
        list[str] | None,
        Argument(
            metavar="hosts",
            help="Hosts or URLs. Without any, they come from --file or standard input.",
        ),
    ] = None

    def with_layout(self) -> "HostSource":
        """With the header and the column that the file shows, where no option says."""
        if self.file is None:
            return self
        has_header = self.has_header
        if has_header is None and starts_with_heading(self.file, self.encoding):
            has_header = True
        column = self.column or column_of_hosts(self.file, self.encoding, has_header)
        return replace(self, has_header=has_header, column=column)


def topics(source: HostSource, as_json: AsLines = False) -> int:
    """Give each host the topics that Chrome would, and say whether its list or its model did."""
    tally = source.new_tally()
    with source.with_layout().opened("Topics") as (table, batches), daemon_channel() as channel:
        _ask(channel, [])  # A missing model fails before any input is waited for.
        show = _printer(table, as_json=as_json)
        for batch in batches:
            answers = _ask(channel, batch)
            show(answers)
            tally.add(answers)
    return tally.finish()


def _ask(channel: Channel, batch: Sequence[Entry]) -> Answers:
    hosts = [host_of(entry.text) for entry in batch]
    result = channel.call(calls.get_topics(filter(None, hosts), None))
    names: Sequence[list[str] | None] = result.names or [None] * len(result.topics)
    found = iter(zip(result.topics, result.sources, names, strict=True))
    answers: Answers = []
    for entry, host in zip(batch, hosts, strict=True):
        if host is None:
            answers.append((entry, invalid(entry.problem or _NO_HOST)))
        else:
            ids, source, named = next(found)
            outcome = {"host": host, "topics": ids, "source": source, "version": result.version}
            answers.append((entry, outcome if named is None else outcome | {"names": named}))
    return answers


def _printer(table: Table | None, *, as_json: bool) -> Callable[[Answers], None]:
    if as_json:
        return lambda answers: print_lines(json.dumps(outcome) for _, outcome in answers)
    if table is None or sys.stdout.isatty():
        return lambda answers: print_table(
            ["Host", "Topics", "From", "", ""],
            [_cells(outcome, _SHOWN_COLUMNS) for _, outcome in answers],
        )
    answered = AnsweredTable(table, _ADDED_COLUMNS)
    return lambda answers: answered.print_rows(
        (entry.row, _cells(outcome, _ADDED_COLUMNS)) for entry, outcome in answers
    )


def _cells(outcome: Outcome, keys: Iterable[str]) -> list[str | None]:
    flat = outcome | {
        "topics": " ".join(map(str, outcome.get("topics", ()))),
        "names": " | ".join(outcome.get("names", ())),
    }
    return [flat.get(key) or None for key in keys]
