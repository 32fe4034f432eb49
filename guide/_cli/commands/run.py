"""`guide run`: tensors in, tensors out."""

import sys
from pathlib import Path
from typing import Annotated, Any

from guide._cli.inputs import TargetName, ask_daemon, serving_folder
from guide._cli.output import check_output, say
from guide._cli.parsing import Argument, Option, UsageError

_OUTPUT_SUFFIXES = (".npy", ".npz", ".json")


def run(
    target: TargetName,
    inputs: Annotated[
        list[str] | None,
        Argument(
            metavar="[FILE | NAME=FILE]...",
            help="Inputs in .npy, .npz or JSON. Without any, standard input is read.",
        ),
    ] = None,
    signature: Annotated[str | None, Option(help="One of a TFLite file's.")] = None,
    output: Annotated[
        Path | None,
        Option("--output", "-o", dir_okay=False, help="A .npy, .npz or .json file."),
    ] = None,
    timeout_ms: Annotated[int | None, Option(min=1, help="Give up after this long.")] = None,
) -> None:
    """Run a model on tensors, and print its outputs as JSON or save them."""
    from guide._client import tensor_calls
    from guide._tensor_files import as_json, read_inputs, write_outputs
    from targets.inspection import inputs_of
    from targets.tensors import Tensor

    if output and output.suffix.lower() not in _OUTPUT_SUFFIXES:
        raise UsageError(f"{output} should end in .npy, .npz or .json.")
    if output:
        check_output(output)
    if not inputs and sys.stdin.isatty():
        raise UsageError("give the inputs' files, or pipe JSON in.")

    tensors = read_inputs(
        inputs or ["-"], lambda: inputs_of(serving_folder(target), signature, aliases=True)
    )
    keyed: dict[Any, Tensor] = {
        tensor.name or position: tensor for position, tensor in enumerate(tensors)
    }
    arrays = {key: tensor.array for key, tensor in keyed.items()}
    lod = {key: tensor.lod for key, tensor in keyed.items() if tensor.lod}
    result = ask_daemon(tensor_calls.run(target, arrays, signature, lod, timeout_ms))

    if output is None:
        print(as_json(result))
        return
    if output.suffix.lower() == ".npy" and len(result.outputs) != 1:
        raise UsageError(
            f"the model has {len(result.outputs)} outputs, and .npy holds one. Save to .npz."
        )
    write_outputs(result, output)
    say(f"Wrote {output}.")
