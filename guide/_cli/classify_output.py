"""The forms in which `guide classify` prints: JSON, plain lines, the user's table, or ours."""

import codecs
import json
import os
import stat
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from typing import Any, NamedTuple

from guide._cli.output import plain_row, print_table
from guide._tables.lines import as_utf8
from guide._tables.table import Table, Value
from guide._tables.texts import Entry

Outcome = dict[str, Any]

_MAX_TEXT_SHOWN = 60


class Answer(NamedTuple):
    entry: Entry
    outcome: Outcome
    version: str | None


def printer_for(
    table: Table | None, top_k: int, *, as_json: bool
) -> Callable[[Sequence[Answer]], None]:
    """A function that prints the next answers. A table's header is printed at once."""
    if as_json:
        return lambda answers: _print(json.dumps(answer.outcome) for answer in answers)
    if sys.stdout.isatty():
        return _print_for_reading
    if table is None:
        return lambda answers: _print(_plain_line(answer.outcome) for answer in answers)

    ranks = ["", *(f"_{rank}" for rank in range(2, top_k + 1))]
    pairs = [f"{name}{rank}" for rank in ranks for name in ("label", "score")]
    names = table.unused_names([*pairs, "version", "error"])
    _write(_encoding_mark(table) + as_utf8(table.format_header(names)))
    return partial(_print_rows, table, names)


def _print(lines: Iterable[str]) -> None:
    sys.stdout.writelines(f"{line}\n" for line in lines)
    sys.stdout.flush()


def _write(data: bytes) -> None:
    sys.stdout.buffer.write(data)
    sys.stdout.buffer.flush()


def _plain_line(outcome: Outcome) -> str:
    """Label and score, best first. A failed text has neither, and then its error's name."""
    if "error" in outcome:
        return plain_row(["", "", outcome["error"]])
    pairs = ((category["label"], f"{category['score']:.6f}") for category in outcome["categories"])
    return plain_row([cell for pair in pairs for cell in pair])


def _encoding_mark(table: Table) -> bytes:
    """Excel needs one to read UTF-8. Programs at the end of a pipe are better off without."""
    output = os.fstat(sys.stdout.fileno())
    is_new_file = stat.S_ISREG(output.st_mode) and not output.st_size
    is_wanted = table.is_for_spreadsheets and table.reader.encoding != "utf-8"
    return codecs.BOM_UTF8 if is_new_file and is_wanted else b""


def _print_rows(table: Table, names: Sequence[str], answers: Sequence[Answer]) -> None:
    rows = []
    for entry, outcome, version in answers:
        categories = outcome.get("categories", ())
        values: list[Value] = [best[key] for best in categories for key in ("label", "score")]
        values += [None] * (len(names) - 2 - len(values))
        values += [None, outcome["error"]] if "error" in outcome else [version, None]
        rows.append(table.format_row(entry.row, dict(zip(names, values, strict=True))))
    _write(as_utf8("".join(rows)))


def _print_for_reading(answers: Sequence[Answer]) -> None:
    rows = [row for entry, outcome, _ in answers for row in _readable_rows(entry.text, outcome)]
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
