"""Commands that deliver a target's versions, remove them, or choose among them."""

import time
from pathlib import Path
from typing import Annotated

from guide._cli.inputs import AsJson, ModelSource, TargetName, ask_daemon, local_copy
from guide._cli.output import print_json, print_serving, print_table, say
from guide._cli.parsing import Argument
from guide._client import calls
from guide._errors import GuideError


def add(target: TargetName, source: ModelSource) -> None:
    """Deliver a model, and wait until it serves or is refused."""
    with local_copy(source) as path:
        try:
            _add(target, path)
        except GuideError as error:  # A download's folder would mean nothing to the user.
            if not source.startswith("hf:"):
                raise
            raise type(error)(error.message.replace(str(path), source, 1)) from None


def remove(target: TargetName) -> None:
    """Delete a target's deliveries, pin and history, and free its disk."""
    reply = ask_daemon(calls.control("Remove", may_repeat=False, target=target))
    say(f"Removed your deliveries of {target}.")
    if "target" in reply:
        say("It is still built in, or in a system folder or the settings. See `guide status`.")
        print_serving(calls.read_target(reply))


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


def _add(target: str, path: Path) -> None:
    reply = ask_daemon(calls.add(target, path).unparsed())
    print_serving(calls.read_target(reply))
    for warning in reply.get("warnings", ()):
        say(f"Warning: {warning}")


def _change(method: str, **parameters: str | None) -> None:
    reply = ask_daemon(calls.control(method, may_repeat=False, **parameters))
    print_serving(calls.read_target(reply))
