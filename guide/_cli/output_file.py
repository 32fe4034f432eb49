"""Checks the file that a command is to write, before the work, so that a slip costs nothing."""

import os
from pathlib import Path

from guide._cli.parameters import UsageError


def check_output(output: Path, *sources: Path) -> None:
    """`sources` are the files and folders that the command reads."""
    if output.exists() and any(_is_within(output, source) for source in sources):
        raise UsageError(f"{output} is an input, which the output would replace. Name another.")
    if output.exists() and not output.is_file():
        raise UsageError(f"{output} is not a regular file. Give the output another name.")
    if not output.parent.is_dir():
        raise UsageError(f"there is no folder {output.parent}. Make it first.")
    if not os.access(output.resolve().parent, os.W_OK):
        raise UsageError(f"{output.resolve().parent} is not a folder that you can write to.")


def _is_within(file: Path, source: Path) -> bool:
    is_same = source.exists() and file.samefile(source)
    return is_same or file.resolve().is_relative_to(source.resolve())
