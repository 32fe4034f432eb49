"""The user's own table, printed back with the answers as more columns."""

import codecs
import os
import stat
import sys
from collections.abc import Iterable, Sequence

from guide._tables.lines import as_utf8
from guide._tables.table import Row, Table, Value


class AnsweredTable:
    def __init__(self, table: Table, columns: Sequence[str]) -> None:
        """Prints the header."""
        self._table = table
        self._names = table.unused_names(columns)
        _write(_encoding_mark(table) + as_utf8(table.format_header(self._names)))

    def print_rows(self, rows: Iterable[tuple[Row, Sequence[Value]]]) -> None:
        """Each row comes with one value for each added column."""
        lines = (
            self._table.format_row(row, dict(zip(self._names, values, strict=True)))
            for row, values in rows
        )
        _write(as_utf8("".join(lines)))


def _write(data: bytes) -> None:
    sys.stdout.buffer.write(data)
    sys.stdout.buffer.flush()


def _encoding_mark(table: Table) -> bytes:
    """Excel needs one to read UTF-8. Programs at the end of a pipe are better off without."""
    output = os.fstat(sys.stdout.fileno())
    is_new_file = stat.S_ISREG(output.st_mode) and not output.st_size
    is_wanted = table.is_for_spreadsheets and table.reader.encoding != "utf-8"
    return codecs.BOM_UTF8 if is_new_file and is_wanted else b""
