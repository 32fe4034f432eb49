"""Works out what each input must be, from its declaration and from the operators that read it."""

from collections.abc import Iterator

import numpy as np

from targets.paddle.program import Operator, Program, Variable
from targets.paddle.signature import Feed

_CONVOLUTIONS = ("conv2d", "depthwise_conv2d")
_KEEP_THE_SHAPE = ("io_copy", "layout", "calib", "scale")


def infer_feeds(program: Program) -> list[Feed]:
    return [_feed(program, name) for name in program.input_names]


def _feed(program: Program, name: str) -> Feed:
    declared = program.variables.get(name, Variable())
    readers = list(_readers(program, name))
    holds_ids = any(slot == "Ids" for _, slot in readers)
    # The oldest files declare nothing.
    is_image = not holds_ids and any(op.type in _CONVOLUTIONS for op in program.operators)
    dtype = declared.dtype or np.dtype(np.int64 if holds_ids else np.float32)
    shape = [-1] * ((4 if is_image else 2) if declared.shape is None else len(declared.shape))

    for operator, slot in readers:
        if operator.type == "lookup_table" and slot == "Ids" and shape:
            shape[-1] = 1
        elif slot == "Input" and len(shape) == 4 and (channels := _channels(program, operator)):
            shape[1] = channels
    return Feed(name, dtype.name, shape, list(declared.shape) if declared.shape else None)


def _readers(program: Program, name: str) -> Iterator[tuple[Operator, str]]:
    """Each operator that reads the input or a copy of it, and the slot through which it does."""
    copies = {name}
    for operator in program.operators:
        if operator.type == "feed":
            continue
        slots = [slot for slot, names in operator.inputs.items() if copies.intersection(names)]
        yield from ((operator, slot) for slot in slots)
        written = {name for names in operator.outputs.values() for name in names}
        copies = (
            copies | written if slots and operator.type in _KEEP_THE_SHAPE else copies - written
        )


def _channels(program: Program, operator: Operator) -> int | None:
    filters = [program.weights.get(name) for name in operator.inputs.get("Filter", [])]
    groups = operator.attributes.get("groups", 1)
    if operator.type in _CONVOLUTIONS and filters and isinstance(groups, int) and groups > 0:
        kernel = filters[0]
        return kernel.shape[1] * groups if kernel is not None and kernel.ndim == 4 else None
    return None
