"""The ways in which loading or running a model can fail.

Messages reach users and logs, so they name the cause and the way out, and never quote an input.
"""


class InvalidModel(Exception):
    """The files are not a model that can be served."""


class InvalidInput(Exception):
    """The caller's input does not suit the model."""


class InputTooLarge(InvalidInput):
    """It is past a stated limit."""


class IncompleteModel(InvalidModel):
    """A file that the model needs has not arrived. The message begins "waiting for"."""
