"""What every kind of table provides, and how people name columns and spell labels."""

import re
import unicodedata
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from guide._tables import WhichColumn
from guide._tables.lines import LineReader
from guide._wording import printable

SAMPLE_LINES = 200
"""A table's layout is worked out from its start, so that the rest can stream."""
CODE_FENCE = "```"

_MAX_NAME_SHOWN = 40
_MAX_COLUMNS_LISTED = 50

Value = str | float | bool | None

# In each, the first is the usual name, and wins over the others.
TEXT_NAMES = (
    *("text", "texts", "sentence", "message", "review", "comment", "content", "body", "tweet"),
    *("input", "query", "utterance", "description", "title", "subject", "feedback", "host", "url"),
)
LABEL_NAMES = ("label", "labels", "class", "category", "target", "sentiment", "intent", "tag")
FILE_NAMES = ("file", "filename", "file name", "path", "name", "input")
USUAL_NAMES = frozenset({*TEXT_NAMES, *LABEL_NAMES, *FILE_NAMES, "id", "date", "language"})

_NEGATIVE_NUMBER = re.compile(r"-[0-9]+(\.[0-9]+)?")
_WHOLE_NUMBER = re.compile(r"(-?\d+)[.,]0+")


@dataclass(frozen=True, slots=True)
class Row:
    line: int
    """Where it starts in the file, from 1."""
    cells: Sequence[str]
    """In a table, at least one for each column."""
    problem: str | None = None
    """Why its cells cannot be trusted."""
    source: str = ""
    """As it was written, where the cells alone do not say."""


class TextTable(ABC):
    """Its rows can be read once."""

    is_for_spreadsheets = False

    def __init__(self, reader: LineReader) -> None:
        self.reader = reader
        self.names: list[str] = []
        """One for each column, and empty where a column has none."""
        self.in_use: list[int] = []
        """The columns that have a name or hold anything."""
        self.has_rows = True
        self.notes: list[str] = []
        """Guesses that the user should hear of."""

    @abstractmethod
    def rows(self) -> Iterator[Row]: ...

    def format_header(self, added: Sequence[str]) -> str:
        """The start of this table with more columns. Empty if it had no header."""
        return ""

    @abstractmethod
    def format_row(self, row: Row, added: dict[str, Value]) -> str:
        """A row as it was read, with more cells."""

    @abstractmethod
    def with_cell(self, row: Row, column: int, text: str) -> Row:
        """A row that has no problem, with another text in one cell."""

    def problem_in(self, row: Row, column: int) -> str | None:
        """Why a cell cannot be used as a text."""
        return row.problem or self.reader.encoding_problem(row.cells[column])

    def find(self, column: str, option: str) -> int:
        """The index of a column given by name, or by number from 1."""
        if is_number(column) and 1 <= int(column) <= len(self.names):
            return int(column) - 1
        found = [index for index, name in enumerate(self.names) if name == column]
        found = found or self.named(column)
        if len(found) == 1:
            return found[0]
        if found:
            raise self.which_column(f"has {len(found)} columns named {column!r}", option)
        raise self.which_column(f"has no column {column!r}", option)

    def named(self, name: str) -> list[int]:
        return [index for index in self.in_use if name_key(self.names[index]) == name_key(name)]

    def which_column(self, fault: str, option: str) -> WhichColumn:
        listed = [
            f"{index + 1} ({name[:_MAX_NAME_SHOWN]})" if name else str(index + 1)
            for index in self.in_use[:_MAX_COLUMNS_LISTED]
            for name in [self.names[index].strip()]
        ]
        more = ", ..." if len(self.in_use) > len(listed) else ""
        return WhichColumn(
            f"{self.reader.name} {fault}. Choose with {option}, by name or number: "
            f"{', '.join(listed)}{more}."
        )

    def unused_names(self, wanted: Sequence[str]) -> list[str]:
        """Names for added columns that hide none of the table's own."""
        taken = set(map(name_key, self.names))
        names = []
        for name in wanted:
            while name_key(name) in taken:
                name = f"guide_{name}"
            names.append(name)
        return names


def is_number(column: str) -> bool:
    return column.isdecimal() and len(column) < 10


def name_key(name: str) -> str:
    """Equal for two spellings of one name."""
    return " ".join(unicodedata.normalize("NFKC", name).casefold().replace("_", " ").split())


def label_key(label: str) -> str:
    """Equal for two spellings of one label, such as `Spam.` and `spam`, or `1.0` and `1`."""
    key = name_key(label)
    whole = _WHOLE_NUMBER.fullmatch(key)
    return whole[1] if whole else key.rstrip(".") or key


def inert(value: Value) -> str:
    """A cell that no spreadsheet takes for a formula. Labels come from a stranger's model."""
    if isinstance(value, int):
        return str(value).lower()
    if not isinstance(value, str):
        return "" if value is None else f"{value:.6f}"
    return not_a_formula(printable(value))


def not_a_formula(cell: str) -> str:
    first = unicodedata.normalize("NFKC", cell.lstrip()[:1])
    is_formula = first in ("=", "+", "-", "@") and not _NEGATIVE_NUMBER.fullmatch(cell)
    return f"'{cell}" if is_formula else cell
