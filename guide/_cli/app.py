"""The list of commands, and how their failures end."""

import io
import sys
from collections.abc import Callable
from typing import Annotated

import typer

from guide._cli import (
    browser,
    classify,
    daemon,
    delegates,
    delivery,
    desktop,
    embed,
    evaluate,
    model_export,
    model_files,
    model_graphs,
    run,
    status,
    topics,
    train,
    versions,
)
from guide._cli.output import say
from guide._errors import GuideError
from guide._version import __version__

app = typer.Typer(no_args_is_help=True, pretty_exceptions_enable=False)

_COMMANDS: dict[str, list[Callable[..., None]]] = {
    "Asking": [classify.classify, embed.embed, embed.rerank, run.run, topics.topics],
    "Making and measuring": [train.train, delegates.bench, delegates.delegates],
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
        desktop.ui,
        desktop.doctor,
        daemon.trace,
        daemon.logs,
        daemon.paths,
        daemon.serve,
        daemon.stop,
    ],
}
_GROUPS: list[tuple[str, str, str, list[Callable[..., None]]]] = [
    (
        "Models",
        "model",
        "Inspect, cut, pack, export or sign a model's files.",
        [
            model_graphs.inspect,
            model_graphs.extract,
            model_graphs.pack,
            model_export.export,
            model_files.sign,
        ],
    ),
    ("Models", "import", "Deliver models that another program holds.", [delivery.chrome]),
    ("Desktop", "browser", "Let browser extensions in.", [browser.install, browser.uninstall]),
    ("Desktop", "service", "Run under systemd or launchd.", [desktop.install, desktop.uninstall]),
]

for panel, commands in _COMMANDS.items():
    for command in commands:
        app.command(rich_help_panel=panel)(command)
app.command("eval", rich_help_panel="Making and measuring")(evaluate.evaluate)
for panel, name, purpose, commands in _GROUPS:
    group = typer.Typer(no_args_is_help=True, help=purpose)
    for command in commands:
        group.command()(command)
    app.add_typer(group, name=name, rich_help_panel=panel)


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
