"""`guide status` and `guide config`: what the daemon is doing, and why."""

import json
import sys
from typing import Annotated, Any

from guide._cli.inputs import AsJson, ask_daemon, daemon_channel, read_settings
from guide._cli.output import plain_row, print_json, print_table, say, spell_size
from guide._cli.parsing import Option, UsageError
from guide._client import calls
from guide._errors import DaemonUnavailable
from guide._paths import Paths
from guide._results import Status, Target
from guide._wording import printable

_HEADINGS = ["Target", "State", "Version", "Executor", "Threads", "Delegate"]


def status(
    as_json: AsJson = False,
    watch: Annotated[bool, Option("--watch", help="Go on, with every change.")] = False,
    check: Annotated[
        bool, Option("--check", help="For monitoring: exit with 1 on any problem.")
    ] = False,
) -> int:
    """Show each target's model, and why a newer one isn't serving."""
    if watch and check:
        raise UsageError("--watch never ends, so it cannot go with --check.")
    if watch:
        _watch(as_json)
        return 0
    reply = _settled_status() if check else ask_daemon(calls.get_status().unparsed())
    current = calls.read_status(reply)
    if as_json:
        print_json(reply)
    else:
        _print_status(current)
    is_troubled = any(t.problem or t.state == "unavailable" for t in current.targets)
    return 1 if check and (is_troubled or current.warnings) else 0


def config(as_json: AsJson = False) -> None:
    """Show every effective setting, and where its value came from."""
    try:
        reply = ask_daemon(calls.control("GetConfig"), start=False)
    except DaemonUnavailable:
        reply = read_settings().explain()
    if as_json:
        print_json(reply)
    else:
        rows = [
            [f"{given['section']}.{given['key']}", _as_toml(given["value"]), given["source"]]
            for given in reply["settings"]
        ]
        print_table(["Setting", "Value", "From"], rows)
    for warning in reply["warnings"]:
        say(warning)


def _as_toml(value: object) -> str:
    return "" if value is None else json.dumps(value, ensure_ascii=False)


def _settled_status() -> dict[str, Any]:
    """A verdict on deliveries that have not been tried yet would be worthless."""
    ask_daemon(calls.control("AwaitDecisions"))
    return ask_daemon(calls.get_status().unparsed())


def _cells(target: Target) -> list[object]:
    fields = [target.version, target.executor, target.num_threads, target.delegate]
    return [target.name, target.state, *fields]


def _print_status(current: Status) -> None:
    if not current.targets:
        say(f"No models yet. Run `guide add TARGET PATH`, or copy one into {Paths.find().models}.")
    elif sys.stdout.isatty():
        print_table(_HEADINGS, [_cells(target) for target in current.targets])
        for target in current.targets:
            remarks = [f"Problem: {target.problem}"] * bool(target.problem) + target.notes
            if remarks:
                print(f"\n{printable(target.name)}")
                print(*(f"  {printable(remark)}" for remark in remarks), sep="\n")
        print(f"\nCache: {spell_size(current.cache_bytes)}")
    else:
        rows = [[*_cells(t), t.problem, " ".join(t.notes)] for t in current.targets]
        print_table([*_HEADINGS, "Problem", "Notes"], rows)
        say(f"Cache: {spell_size(current.cache_bytes)}")
    for warning in current.warnings:
        say(f"Warning: {warning}")


def _watch(as_json: bool) -> None:
    with daemon_channel() as channel:
        for reply in channel.stream(calls.watch().unparsed()):
            target = calls.read_target(reply)
            line = json.dumps(reply) if as_json else plain_row([*_cells(target), target.problem])
            print(line, flush=True)
