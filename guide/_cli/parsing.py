"""How a command states its parameters, and how a plain command line is read without typer.

Each parameter is `Annotated` with an `Argument` or an `Option`. A parameter that is a dataclass
stands for its fields, so that commands can share a set of options.

Typer takes longer to start than a call to answer. `read_plain` accepts only what typer would read
in the same way, and leaves it help, mistakes and anything unusual, so nothing here has a message.
"""

import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import is_dataclass
from inspect import Parameter, signature
from pathlib import Path
from types import UnionType
from typing import Any, get_args, get_origin

# These change only help and completion, or hold for any file that exists.
_HARMLESS_SETTINGS = {
    *("help", "metavar", "show_default", "autocompletion"),
    *("exists", "dir_okay", "allow_dash"),
}


class UsageError(Exception):
    """The command line is wrong in a way that only its command can tell. The exit status is 2."""


class Argument:
    """Takes what `typer.Argument` does."""

    def __init__(self, **settings: Any) -> None:
        self.settings = settings


class Option:
    """Takes what `typer.Option` does."""

    def __init__(self, *names: str, **settings: Any) -> None:
        self.names = names
        self.settings = settings


def parameters_of(function: Callable[..., Any]) -> Iterator[Parameter]:
    for parameter in signature(function).parameters.values():
        if _is_group(parameter):
            yield from parameters_of(parameter.annotation)
        else:
            yield parameter


def call_with(function: Callable[..., Any], values: Mapping[str, Any]) -> Any:
    """`values` has one for each of `parameters_of(function)`."""
    return function(
        **{
            name: call_with(each.annotation, values) if _is_group(each) else values[name]
            for name, each in signature(function).parameters.items()
        }
    )


def _is_group(parameter: Parameter) -> bool:
    return isinstance(parameter.annotation, type) and is_dataclass(parameter.annotation)


class _NotPlain(Exception):
    pass


class _Slot:
    """A parameter, and the value that it has so far."""

    def __init__(self, parameter: Parameter) -> None:
        self.name, self.value = parameter.name, parameter.default
        kind, mark = get_args(parameter.annotation)
        self.mark: Argument | Option = mark
        kind = get_args(kind)[0] if isinstance(kind, UnionType) else kind
        self.is_list = get_origin(kind) is list
        self.kind = get_args(kind)[0] if self.is_list else kind

    def take(self, word: str) -> None:
        value = self._converted(word)
        earlier = self.value if isinstance(self.value, list) else []
        self.value = [*earlier, value] if self.is_list else value

    def _converted(self, word: str) -> object:
        settings = self.mark.settings
        if settings.keys() - _HARMLESS_SETTINGS - {"min"}:
            raise _NotPlain
        if self.kind is str:
            return word
        is_number = word.isascii() and word.isdigit() and len(word) < 10
        if self.kind is int and is_number and int(word) >= settings.get("min", 0):
            return int(word)
        if self.kind is Path and os.path.isfile(word) and os.access(word, os.R_OK):
            return Path(word)
        raise _NotPlain


def read_plain(parameters: Sequence[Parameter], words: Sequence[str]) -> dict[str, Any] | None:
    """Each parameter's value, or None if typer must read the words."""
    slots = [_Slot(parameter) for parameter in parameters]
    try:
        _take_arguments(slots, list(_take_options(slots, iter(words))))
    except _NotPlain:
        return None
    values = {slot.name: slot.value for slot in slots}
    return None if Parameter.empty in values.values() else values


def _take_options(slots: Sequence[_Slot], words: Iterator[str]) -> Iterator[str]:
    """Yields the words that belong to no option."""
    options = {name: slot for slot in slots for name in _names_of(slot)}
    for word in words:
        name, equals, attached = word.partition("=") if word.startswith("--") else (word, "", "")
        if word == "--":
            yield from words
        elif not word.startswith("-"):
            yield word
        elif (slot := options.get(name)) is None:
            raise _NotPlain
        elif slot.kind is bool and not equals:
            slot.value = True
        elif (value := attached if equals else next(words, "")) and not value.startswith("-"):
            slot.take(value)
        else:
            raise _NotPlain


def _names_of(slot: _Slot) -> Sequence[str]:
    if not isinstance(slot.mark, Option):
        return ()
    # Of a pair such as --header/--no-header, only the first is plain.
    names = [name.partition("/")[0] for name in slot.mark.names]
    return names or [f"--{slot.name.replace('_', '-')}"]


def _take_arguments(slots: Sequence[_Slot], words: list[str]) -> None:
    """A list takes all that remain, so it must be the last."""
    for slot in slots:
        if isinstance(slot.mark, Argument):
            count = len(words) if slot.is_list else 1
            for word in words[:count]:
                slot.take(word)
            words = words[count:]
    if words:
        raise _NotPlain
