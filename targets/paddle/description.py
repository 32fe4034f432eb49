"""What `guide model inspect` shows of a Paddle program, even one that we would refuse to run."""

from collections import Counter
from pathlib import Path

from targets.paddle.formats.reading import read_program
from targets.paddle.lowering.inputs import infer_feeds
from targets.paddle.lowering.lower import Lowering
from targets.paddle.program import KERNEL_ATTRIBUTE, Operator, Program, Unsupported


def describe_file(path: Path) -> dict[str, object]:
    program = read_program(path)
    kernels = Counter(filter(None, map(_kernel, program.operators)))
    types = program.stated_types or [operator.type for operator in program.operators]
    description = {
        "kind": f"Paddle ({program.format})",
        "inputs": [
            {"name": feed.name, "dtype": feed.dtype, "shape": feed.declared_shape or feed.shape}
            for feed in infer_feeds(program)
        ],
        "outputs": [_output(program, name) for name in program.names_of("fetch")],
        "operators": dict(Counter(types).most_common()),
        "kernels": dict(kernels.most_common()),
        "quantisation": _quantisation(program),
        "unsupported": Lowering(program).problems,
    }
    return {key: value for key, value in description.items() if value}


def _output(program: Program, name: str) -> dict[str, object]:
    declared = program.declared(name)
    return {
        "name": name,
        "dtype": "unknown" if declared.dtype is None else declared.dtype.name,
        "shape": None if declared.shape is None else list(declared.shape),
    }


def _kernel(operator: Operator) -> str | None:
    try:
        return str(operator.kernel) if operator.kernel else None
    except Unsupported:
        return str(operator.attributes[KERNEL_ATTRIBUTE])


def _quantisation(program: Program) -> str | None:
    if any(operator.type == "calib" for operator in program.operators) and any(
        operator.attributes.get("enable_int8") for operator in program.operators
    ):
        return "int8 weights and activations"
    for operator in program.operators:
        if bits := operator.attributes.get("quantize_weight_bits"):
            return f"int{bits} weights"
    return None
