"""`guide delegates` and `guide bench`: what can run models on this machine, and how quickly."""

import json
import re
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from guide._cli.inputs import AsJson, TargetName, read_settings, serving_folder
from guide._cli.output import print_json, print_table, say
from guide._cli.parsing import Option, UsageError
from targets.inspection import inputs_of
from targets.names import canonical_name

if TYPE_CHECKING:
    from guide._evaluation.delegate_trials import Timing
    from targets.tensors import Tensor

_USUAL_TEXTS = ["example com", "The film was slow at first, but the last hour made up for it."]


def delegates(as_json: AsJson = False) -> None:
    """List the delegates, and whether each works on this machine."""
    import asyncio

    from guide._evaluation.delegate_trials import survey

    found = asyncio.run(survey(read_settings()))
    if as_json:
        print_json({"delegates": list(map(asdict, found))})
    else:
        rows = [[each.delegate, "yes" if each.works else "no", each.detail] for each in found]
        print_table(["Delegate", "Works", ""], rows)


def bench(
    target: TargetName,
    texts: Annotated[
        list[str] | None, Option("--text", help="A typical text. May be repeated.")
    ] = None,
    inputs: Annotated[
        list[str] | None,
        Option("--input", help="Typical tensors, as `guide run` takes. May be repeated."),
    ] = None,
    seconds: Annotated[float, Option(min=0, max=600, help="To time each choice for.")] = 1,
    as_json: AsJson = False,
) -> None:
    """Time a target's model with each delegate and thread count, and print the best settings."""
    import asyncio

    from guide._evaluation.delegate_trials import Workload, best_of, time_choices

    if texts and not all(texts):
        raise UsageError("a text is empty. Give a typical one.")
    folder, target = serving_folder(target), canonical_name(target)
    workload = Workload(texts or _USUAL_TEXTS, lambda: _tensors(folder, inputs))
    say(f"Timing {target}. Other work on this machine makes the figures less sure.")
    timings = asyncio.run(time_choices(folder, read_settings(), target, workload, seconds))
    best = best_of(timings)
    config = _config_lines(target, best)
    if as_json:
        print_json({"timings": list(map(asdict, timings)), "best": asdict(best), "config": config})
        return
    # The figures are comments, so that all of it can go into config.toml.
    for each in timings:
        if each.problem:
            say(each.problem)
        else:
            threads = f"{each.num_threads} thread{'s' * (each.num_threads > 1)}"
            print(f"# {each.delegate:8} {threads:10} {each.median_ms:9.3f} ms")
    print(config)


def _tensors(folder: Path, files: list[str] | None) -> "list[Tensor]":
    from guide._tensor_files import read_inputs
    from targets.tensors import made_up

    return read_inputs(files, lambda: inputs_of(folder)) if files else made_up(inputs_of(folder))


def _config_lines(target: str, best: "Timing") -> str:
    key = (
        target if re.fullmatch(r"[\w-]+", target, re.A) else json.dumps(target, ensure_ascii=False)
    )
    return f'[targets.{key}]\ndelegate = "{best.delegate}"\nnum_threads = {best.num_threads}'
