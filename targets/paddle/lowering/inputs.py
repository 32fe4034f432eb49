"""The values that a program starts from: its feeds and its weights."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from targets.paddle.program import CONVOLUTIONS, Feed, Operator, Program

_KEEP_THE_SHAPE = ("io_copy", "layout", "calib", "scale")

_SCALE_SUFFIX = "_quant_scale"
_SCHEMES = ("post_weight_channel_wise_abs_max", "post_weight_abs_max")
_CHANNEL_AXES = {
    **dict.fromkeys(CONVOLUTIONS, 0),
    **dict.fromkeys(("fc", "mul", "matmul", "matmul_v2", "lookup_table", "lookup_table_v2"), 1),
}


def infer_feeds(program: Program) -> list[Feed]:
    """What each input must be, from its declaration and from the operators that read it."""
    return [_feed(program, name) for name in program.names_of("feed")]


def _feed(program: Program, name: str) -> Feed:
    declared = program.declared(name)
    readers = list(_readers(program, name))
    holds_ids = any(slot == "Ids" for _, slot in readers)
    # The oldest files declare nothing.
    is_image = not holds_ids and any(op.type in CONVOLUTIONS for op in program.operators)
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
    if operator.type in CONVOLUTIONS and filters and isinstance(groups, int) and groups > 0:
        kernel = filters[0]
        return kernel.shape[1] * groups if kernel is not None and kernel.ndim == 4 else None
    return None


def restore_weights(program: Program) -> Program:
    """Undoes weight-only quantisation and half precision, which only make a file smaller.

    Attributes that have been acted on are removed, so any that are left get refused.
    """
    weights = {
        name: array.astype(np.float32) if array.dtype == np.float16 else array
        for name, array in program.weights.items()
    }
    operators = [_restore(operator, weights) for operator in program.operators]
    return program._replace(operators=operators, weights=weights)


def _restore(operator: Operator, weights: dict[str, NDArray[Any]]) -> Operator:
    attributes = dict(operator.attributes)
    scheme = attributes.pop("quantization_type", None)
    bits = attributes.pop("quantize_weight_bits", None)
    if not (scheme in _SCHEMES or (scheme is None and bits)) or bits not in (None, 8, 16):
        return operator
    for variable in (name for names in operator.inputs.values() for name in names):
        # A GPU program reads a copy of the weight, named after it.
        name = variable.partition("/target_trans")[0]
        scales = attributes.get(name + _SCALE_SUFFIX)
        if name not in weights or not isinstance(scales, list):
            continue
        if weights[name].dtype.kind == "i":  # A weight that operators share is restored once.
            restored = _dequantise(weights[name], scales, _CHANNEL_AXES.get(operator.type))
            if restored is None:
                continue
            weights[name] = restored
        del attributes[name + _SCALE_SUFFIX]
    return operator._replace(attributes=attributes)


def _dequantise(integers: NDArray[Any], scales: list[Any], axis: int | None) -> NDArray[Any] | None:
    """None if the scales do not fit the weight."""
    if not all(isinstance(scale, float) for scale in scales):
        return None
    shape = [1] * integers.ndim
    if len(scales) == integers.size:  # As for a bias.
        shape = list(integers.shape)
    elif axis is not None and integers.shape[axis : axis + 1] == (len(scales),):
        shape[axis] = len(scales)
    elif len(scales) != 1:
        return None
    return integers.astype(np.float32) * np.array(scales, np.float32).reshape(shape)
