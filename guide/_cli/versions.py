"""Commands that choose among a target's versions: history, rollback, pin and unpin."""

import time
from typing import Annotated

from guide._cli.home import ask_daemon
from guide._cli.options import AsJson, TargetName
from guide._cli.output import print_json, print_serving, print_table
from guide._cli.parameters import Argument
from guide._client import calls


def history(target: TargetName, as_json: AsJson = False) -> None:
    """List the versions that have served, latest first."""
    reply = ask_daemon(calls.control("GetHistory", target=target))
    if as_json:
        print_json(reply)
        return
    rows = [
        [
            entry["version"],
            entry["digest"][:12],
            time.strftime("%Y-%m-%d %H:%M:%S", time.localtime(entry["since"])),
            ", ".join(entry["marks"]),
            entry["source"],
        ]
        for entry in reply["history"]
    ]
    print_table(["Version", "Digest", "Since", "", "From"], rows)


def rollback(target: TargetName) -> None:
    """Reject the serving model, and go back to the next best."""
    _change("Rollback", target=target)


def pin(
    target: TargetName,
    version: Annotated[
        str | None, Argument(help="A version or a digest. The default is the serving one.")
    ] = None,
) -> None:
    """Serve one version, whatever is delivered later."""
    _change("Pin", target=target, version=version)


def unpin(target: TargetName) -> None:
    """Serve the newest good delivery again."""
    _change("Unpin", target=target)


def _change(method: str, **parameters: str | None) -> None:
    reply = ask_daemon(calls.control(method, may_repeat=False, **parameters))
    print_serving(calls.read_target(reply))
