"""The list of commands, and how their failures end."""

import io
import sys
from collections.abc import Callable
from typing import Annotated

import typer

from guide._cli import classify, daemon, delivery, model_files, status, versions
from guide._cli.output import say
from guide._errors import GuideError
from guide._version import __version__

app = typer.Typer(add_completion=False, no_args_is_help=True, pretty_exceptions_enable=False)
model = typer.Typer(no_args_is_help=True, help="Work on model files.")
importing = typer.Typer(no_args_is_help=True, help="Deliver models that another program holds.")

_COMMANDS: dict[str, list[Callable[..., None]]] = {
    "Asking": [classify.classify],
    "Models": [
        delivery.add,
        delivery.remove,
        model_files.check,
        versions.history,
        versions.rollback,
        versions.pin,
        versions.unpin,
    ],
    "Daemon": [
        status.status,
        status.config,
        daemon.trace,
        daemon.logs,
        daemon.paths,
        daemon.serve,
        daemon.stop,
    ],
}
for panel, commands in _COMMANDS.items():
    for command in commands:
        app.command(rich_help_panel=panel)(command)
model.command()(model_files.sign)
importing.command()(delivery.chrome)
app.add_typer(model, name="model", rich_help_panel="Models")
app.add_typer(importing, name="import", rich_help_panel="Models")


def _show_version(is_asked: bool) -> None:
    if is_asked:
        print(f"guide {__version__}")
        raise typer.Exit


@app.callback()
def _guide(
    version: Annotated[
        bool,
        typer.Option("--version", callback=_show_version, is_eager=True, help="Show the version."),
    ] = False,
) -> None:
    """Fast, private, on-device models for every program on this machine."""


def main() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        app(prog_name="guide")
    except GuideError as error:
        say(f"{type(error).__name__}: {error.message}")
        sys.exit(1)
    except OSError as error:
        say(f"{error.filename}: {error.strerror}." if error.filename else f"{error}.")
        sys.exit(1)
