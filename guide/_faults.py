"""Describes a bug without giving away what it was working on."""

import traceback


def describe_fault(error: BaseException) -> str:
    """The exception's type and stack. Its message is left out, since it may quote an input."""
    frames = traceback.extract_tb(error.__traceback__)
    places = (f"{frame.name} ({frame.filename}:{frame.lineno})" for frame in reversed(frames))
    return f"{type(error).__name__} in {' < '.join(places)}"
