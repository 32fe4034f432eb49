"""`guide service install` and `uninstall`, `guide doctor`, and `guide ui`."""

import shlex
from typing import Annotated

from guide._cli import daemon
from guide._cli.home import ask_daemon
from guide._cli.options import AsJson
from guide._cli.output import print_json, print_table, say
from guide._cli.parameters import Option
from guide._client import calls
from guide._daemon_lock import is_home_taken
from guide._paths import Paths


def install(
    exit_when_idle: Annotated[
        int | None,
        Option(min=1, metavar="SECONDS", help="Exit after this long without a call."),
    ] = None,
) -> int:
    """Have systemd start the daemon on its first call, or launchd at login."""
    from guide._desktop.service import run_all, service_for
    from model_cache.durable import replacing

    paths = Paths.find()
    service = service_for(paths, exit_when_idle)
    if any(path.exists() for path in service.files):
        run_all(service.disable)
    for path, content in service.files.items():
        path.parent.mkdir(parents=True, exist_ok=True)
        with replacing(path) as file:
            file.write(content)
        print(path)
    if is_home_taken(paths):  # Its socket is about to change hands.
        daemon.stop()
    if failure := run_all(service.enable):
        commands = " && ".join(map(shlex.join, service.enable))
        say(f"The service is written, but not started ({failure}).")
        say(f"In your desktop session, run: {commands}")
    return 1 if failure else 0


def uninstall() -> None:
    """Remove the service. Commands and clients go back to starting the daemon themselves."""
    from guide._desktop.service import run_all, service_for

    service = service_for(Paths.find(), None)
    if not any(path.exists() for path in service.files):
        say("The service is not installed.")
        return
    if failure := run_all(service.disable):
        say(f"The service could not be stopped ({failure}). It will be gone at your next login.")
    for path in service.files:
        path.unlink(missing_ok=True)
        say(f"Removed {path}.")


def doctor(as_json: AsJson = False) -> int:
    """Check the usual causes of trouble, and say what to do."""
    from guide._desktop.doctor import examine

    findings = list(examine(Paths.find()))
    if as_json:
        print_json({"findings": [finding._asdict() for finding in findings]})
    else:
        print_table(["", "What", "Detail"], findings)
    return 1 if any(finding.verdict == "problem" for finding in findings) else 0


def ui(
    open_browser: Annotated[
        bool, Option("--browser/--no-browser", help="Open it, or only print its address.")
    ] = True,
) -> None:
    """Open the internals page. This turns HTTP on until the daemon stops."""
    import html
    import webbrowser

    from model_cache.durable import replacing

    server = ask_daemon(calls.control("OpenHttp"))
    address = f"{server['url']}/#{server['token']}"
    print(address, flush=True)
    if open_browser:
        # Other users can read a browser's command line, so the token goes by way of a private file.
        redirect = Paths.find().state / "open-ui.html"
        with replacing(redirect, mode=0o600) as file:
            file.write(f'<meta http-equiv="refresh" content="0;{html.escape(address)}">'.encode())
        if not webbrowser.open(redirect.as_uri()):
            say("No browser could be started. Open that address in one.")
