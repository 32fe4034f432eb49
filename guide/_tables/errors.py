"""Why a file cannot be used. Messages give lines and column names, and never quote a text."""

from guide._errors import EmptyOrInvalidInput


class UnreadableFile(EmptyOrInvalidInput):
    """The file is at fault."""


class WhichColumn(EmptyOrInvalidInput):
    """The file is sound, but the user has not named a column that it has."""
