"""Commands about the daemon itself: serve, stop, trace, logs and paths."""

import json
import time
from collections import deque
from contextlib import closing, suppress
from pathlib import Path
from typing import Annotated

from guide import _posix
from guide._cli.inputs import AsJson, ask_daemon
from guide._cli.output import print_json, print_lines, print_table, say
from guide._cli.parsing import Argument, Option, UsageError
from guide._client import calls
from guide._client.channel import Channel
from guide._daemon.launch import Launch
from guide._daemon_lock import is_home_taken, read_claim
from guide._errors import DaemonUnavailable, GuideError
from guide._paths import Paths
from guide._settings import Flags
from guide._wording import printable

_STOP_SECONDS = 40
_CHROME_SYNTAX = "In Chrome's syntax. May be repeated."


def serve(
    enable_features: Annotated[list[str] | None, Option(help=_CHROME_SYNTAX)] = None,
    disable_features: Annotated[list[str] | None, Option(help=_CHROME_SYNTAX)] = None,
    model_overrides: Annotated[
        list[str] | None,
        Option("--optimization-guide-model-override", help="TARGET:/absolute/path,..."),
    ] = None,
    exit_when_idle: Annotated[
        int,
        Option(min=0, metavar="SECONDS", help="After this long without a call. 0 is never."),
    ] = 0,
) -> None:
    """Run the daemon in the foreground. Other commands start it when they need it."""
    switches = Flags(enable_features or [], disable_features or [], model_overrides or [])
    # A new program, so that the daemon does not carry the command line's libraries for life.
    _posix.replace_process(Launch(switches, exit_when_idle).command())


def stop() -> None:
    """Stop the daemon, once it has finished the requests under way."""
    places = Paths.find()
    if not is_home_taken(places):
        say("No daemon is running.")
        return
    claim = read_claim(places)
    try:
        with closing(Channel(places, start=False, timeout=5)) as channel:
            channel.call(calls.control("Stop"))
    except (GuideError, TimeoutError):  # It may be frozen, or its connections used up.
        claim = read_claim(places)
        if claim and is_home_taken(places):
            _posix.ask_to_stop(claim.pid)

    deadline = time.monotonic() + _STOP_SECONDS
    while is_home_taken(places) and read_claim(places) == claim:
        if time.monotonic() > deadline:
            raise DaemonUnavailable(f"The daemon has not stopped. Its pid is in {places.lock}.")
        time.sleep(0.02)


def trace(
    output: Annotated[
        Path | None,
        Option("--output", "-o", dir_okay=False, help="The default is standard output."),
    ] = None,
) -> None:
    """Write the recent trace, for ui.perfetto.dev or chrome://tracing."""
    text = json.dumps(ask_daemon(calls.control("GetTrace")))
    if output is None or str(output) == "-":
        print(text)
    else:
        output.write_text(text)
        say(f"Wrote {output}. Open it at https://ui.perfetto.dev.")


def logs(
    lines: Annotated[int, Option("--lines", "-n", min=0, help="0 is all.")] = 200,
) -> None:
    """Show the end of the daemon's log."""
    log = Paths.find().log
    latest: deque[str] = deque(maxlen=lines or None)
    for path in (log.with_name(f"{log.name}.1"), log):
        with suppress(FileNotFoundError), path.open(encoding="utf-8", errors="replace") as file:
            latest.extend(printable(line.rstrip("\n")) for line in file)
    if not latest:
        say(f"Nothing has been logged in {log} yet.")
    print_lines(latest)


def paths(
    name: Annotated[str | None, Argument(help="Print only this one, such as models.")] = None,
    as_json: AsJson = False,
) -> None:
    """Show where models, settings and the socket are."""
    places = Paths.find()
    if not places.state.exists():  # So that a new user can copy into the folders that it names.
        with suppress(OSError):
            places.make_folders()
    own = ("models", "config", "cache", "state", "socket", "log", "http_token")
    rows = [(key, str(getattr(places, key))) for key in own]
    rows += [("system_models", str(folder)) for folder in places.system_models]
    rows += [("system_config", str(places.system_config))] if places.system_config else []
    if name is not None:
        if name not in dict(rows):
            raise UsageError(f"choose from {', '.join(dict(rows))}.")
        print(*(path for key, path in rows if key == name), sep="\n")
    elif as_json:
        print_json(dict(rows) | {"system_models": list(map(str, places.system_models))})
    else:
        print_table(["What", "Where"], rows)
