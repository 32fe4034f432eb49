"""Attributes that a rule may leave unread. Any other could change the result, and is refused."""

import re

from targets.paddle.program import KERNEL_ATTRIBUTE

_IRRELEVANT = {
    KERNEL_ATTRIBUTE,
    # Bookkeeping.
    *("op_role", "op_role_var", "op_namescope", "op_callstack", "op_device", "name"),
    # Which library, device or buffer does the work.
    *("use_cudnn", "use_mkldnn", "use_onednn", "use_gpudnn", "use_addto", "use_quantizer"),
    *("exhaustive_search", "workspace_size_MB", "mkldnn_data_type", "onednn_data_type"),
    *("force_fp32_output", "force_cpu", "place_type", "inplace"),
    # Training.
    *("is_test", "seed", "fix_seed", "momentum", "is_sparse", "remote_prefetch", "grad_inplace"),
    # What a quantiser measured. Only an int8 kernel acts on it, and those read what they need.
    *("enable_int8", "bit_length", "with_quant_attr", "skip_quant", "out_threshold"),
    *("input_scale", "weight_scale", "output_scale", "activation_bits", "weight_bits"),
}
_MEASURED_RANGE = re.compile(r"[A-Z]\w*\d_(scale|threshold)")
_NEUTRAL_VALUES: dict[str, tuple[object, ...]] = {
    "data_format": ("NCHW", "AnyLayout"),
    "data_layout": ("NCHW", "AnyLayout"),
    # How a model was trained. Weights that are still integers are refused by their type.
    "quantization_type": ("qat_with_weight", "qat_without_weight"),
    # oneDNN's scales.
    **dict.fromkeys(("Scale_in", "Scale_in_eltwise", "Scale_out", "Scale_x", "Scale_y"), (1,)),
    **dict.fromkeys(("Scale_weights", "scale_out", "scale_x", "scale_y"), (1, [1])),
}


def is_harmless(attribute: str, value: object) -> bool:
    if attribute in _IRRELEVANT or _MEASURED_RANGE.fullmatch(attribute):
        return True
    # Paddle adds features as attributes that are off or empty by default.
    return value in _NEUTRAL_VALUES.get(attribute, (False, [])) or value == ""
