"""Reads and writes people's files of texts, with the standard library alone.

`opening.open_texts` serves commands that take texts, `labelled.read_rows` those that also need
labels, and `lines.read_lines` plain lists. Errors give lines and column names, never a text.
"""

from guide._errors import EmptyOrInvalidInput


class UnreadableFile(EmptyOrInvalidInput):
    """The file is at fault."""


class WhichColumn(EmptyOrInvalidInput):
    """The file is sound, but the user has not named a column that it has."""


class WhichLabels(EmptyOrInvalidInput):
    """The file is sound, but the user has not said whether a cell may hold several labels."""
