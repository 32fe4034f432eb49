"""How a command states its arguments and options, without importing typer.

Each parameter is `Annotated` with an `Argument` or an `Option`. A parameter that is a dataclass
stands for its fields, so that commands can share a set of options.
"""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import is_dataclass
from inspect import Parameter, signature
from typing import Any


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
