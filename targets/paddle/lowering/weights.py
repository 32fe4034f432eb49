"""Undoes weight-only quantisation and half precision, both of which only make a file smaller."""

from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from targets.paddle.program import Operator, Program

_SCALE_SUFFIX = "_quant_scale"
_SCHEMES = ("post_weight_channel_wise_abs_max", "post_weight_abs_max")
_CHANNEL_AXES = {
    **dict.fromkeys(("conv2d", "depthwise_conv2d"), 0),
    **dict.fromkeys(("fc", "mul", "matmul", "matmul_v2", "lookup_table", "lookup_table_v2"), 1),
}


def restore_weights(program: Program) -> Program:
    """Attributes that have been acted on are removed, so any that are left get refused."""
    weights = {
        name: array.astype(np.float32) if array.dtype == np.float16 else array
        for name, array in program.weights.items()
    }
    operators = [_restore(operator, weights) for operator in program.operators]
    return replace(program, operators=operators, weights=weights)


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
    return replace(operator, attributes=attributes)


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
