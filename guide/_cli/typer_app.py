"""The commands as a typer application, which gives help and completion and explains mistakes."""

from collections.abc import Callable, Iterable
from inspect import Parameter, Signature
from typing import Annotated, Any, get_args

import typer

from guide._cli.commands import GROUPS, Command, Function
from guide._cli.parsing import Option, call_with, parameters_of
from guide._version import __version__


def application_of(commands: Iterable[Command]) -> typer.Typer:
    application = typer.Typer(
        no_args_is_help=True,
        pretty_exceptions_enable=False,
        context_settings={"help_option_names": ["--help", "-h"]},
    )
    application.callback()(_guide)
    groups: dict[str, typer.Typer] = {}
    for command in commands:
        first, name = command.words[0], command.words[-1]
        function = _for_typer(command.load())
        if first not in GROUPS:
            application.command(name, rich_help_panel=command.panel)(function)
            continue
        if first not in groups:
            groups[first] = typer.Typer(no_args_is_help=True, help=GROUPS[first])
            application.add_typer(groups[first], name=first, rich_help_panel=command.panel)
        groups[first].command(name)(function)
    return application


def _for_typer(function: Function) -> Callable[..., None]:
    def run(**values: Any) -> None:
        raise typer.Exit(call_with(function, values) or 0)

    parameters = [_in_typers_terms(parameter) for parameter in parameters_of(function)]
    run.__doc__ = function.__doc__
    run.__signature__ = Signature(parameters)  # type: ignore[attr-defined]
    run.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    return run


def _in_typers_terms(parameter: Parameter) -> Parameter:
    kind, mark = get_args(parameter.annotation)
    if isinstance(mark, Option):
        theirs = typer.Option(*mark.names, **mark.settings)
    else:
        theirs = typer.Argument(**mark.settings)
    return parameter.replace(kind=Parameter.KEYWORD_ONLY, annotation=Annotated[kind, theirs])


def _show_version(is_asked: bool) -> None:
    if is_asked:
        print(f"guide {__version__}")
        raise typer.Exit


def _guide(
    version: Annotated[
        bool,
        typer.Option("--version", callback=_show_version, is_eager=True, help="Show the version."),
    ] = False,
) -> None:
    """Fast, private, on-device models for every program on this machine."""
