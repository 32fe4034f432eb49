"""Paddle 3's operators, each as the older one that computes the same."""

from collections.abc import Mapping
from typing import NamedTuple


class Setting(NamedTuple):
    """An operand that used to be an attribute, and becomes one again if it is a constant."""

    attribute: str
    is_list: bool = False
    list_slot: str = ""
    """For one that is computed, as a list of tensors. Without a slot, it is refused."""
    tensor_slot: str = ""


class Older(NamedTuple):
    type: str
    operands: tuple[str | Setting | None, ...] = ("X",)
    """The slot of each, or None for one that is only written to."""
    renamed: Mapping[str, str] = {}
    """Attributes that had another name."""
    results: tuple[str, ...] = ("Out",)


def _bounds(name: str) -> Setting:
    return Setting(name.lower(), True, f"{name}TensorList", f"{name}Tensor")


_UNCHANGED = (
    *("relu", "relu6", "sigmoid", "tanh", "exp", "log", "sqrt", "square", "abs", "floor", "erf"),
    *("swish", "silu", "gelu", "softmax", "assign", "stack"),
)
_BINARY = {
    "add": "add", "subtract": "sub", "multiply": "mul", "divide": "div",
    "maximum": "max", "minimum": "min", "elementwise_pow": "pow",
}  # fmt: skip
_AXIS, _AXES = Setting("axis"), Setting("axes", is_list=True)
_REDUCED = {"axis": "dim", "keepdim": "keep_dim", "dtype": "out_dtype"}

OPERATORS: Mapping[str, Older] = {
    **{name: Older(name) for name in _UNCHANGED},
    # Convolution and images.
    **{name: Older(name, ("Input", "Filter")) for name in ("conv2d", "depthwise_conv2d")},
    **{
        name: Older(name, ("Input", "Filter", Setting("output_size", is_list=True)))
        for name in ("conv2d_transpose", "depthwise_conv2d_transpose")
    },
    "pool2d": Older("pool2d", ("X", Setting("ksize", is_list=True))),
    "max_pool2d_with_index": Older("max_pool2d_with_index", renamed={"kernel_size": "ksize"}),
    **{
        name: Older(f"{name}_v2", ("X", "OutSize", "SizeTensor", "Scale"))
        for name in ("nearest_interp", "bilinear_interp")
    },
    "pad3d": Older("pad3d", ("X", Setting("paddings", is_list=True)), {"pad_value": "value"}),
    "channel_shuffle": Older("shuffle_channel", renamed={"groups": "group"}),
    # Layers.
    "matmul": Older("matmul_v2", ("X", "Y"), {"transpose_x": "trans_x", "transpose_y": "trans_y"}),
    "bmm": Older("bmm", ("X", "Y")),
    **dict.fromkeys(
        ("batch_norm", "batch_norm_"),
        Older("batch_norm", ("X", "Mean", "Variance", "Scale", "Bias")),
    ),
    "layer_norm": Older("layer_norm", ("X", "Scale", "Bias")),
    "dropout": Older(
        "dropout",
        ("X", "Seed", Setting("dropout_prob")),
        {"p": "dropout_prob", "mode": "dropout_implementation"},
    ),
    "embedding": Older("lookup_table_v2", ("Ids", "W"), {"sparse": "is_sparse"}),
    **dict.fromkeys(
        ("rnn", "rnn_"),
        Older(
            "rnn",
            ("Input", "PreState", "WeightList", "SequenceLength", None),
            results=("Out", "DropoutState", "State"),
        ),
    ),
    # Activations and arithmetic.
    "hardswish": Older("hard_swish"),
    "hardsigmoid": Older("hard_sigmoid"),
    "leaky_relu": Older("leaky_relu", renamed={"negative_slope": "alpha"}),
    "prelu": Older("prelu", ("X", "Alpha")),
    **{name: Older(f"elementwise_{older}", ("X", "Y")) for name, older in _BINARY.items()},
    "add_n": Older("sum"),
    "scale": Older("scale", ("X", Setting("scale"))),
    "clip": Older("clip", ("X", Setting("min"), Setting("max"))),
    "pow": Older("pow", renamed={"y": "factor"}),
    **{
        name: Older(f"reduce_{name}", ("X", Setting("dim", is_list=True)), _REDUCED)
        for name in ("mean", "sum", "max", "min")
    },
    "argmax": Older("arg_max", ("X", _AXIS)),
    # Shapes.
    "reshape": Older("reshape2", ("X", Setting("shape", True, "ShapeTensor", "Shape"))),
    "transpose": Older("transpose2", renamed={"perm": "axis"}),
    "flatten": Older("flatten_contiguous_range"),
    "squeeze": Older("squeeze2", ("X", _AXES)),
    "unsqueeze": Older("unsqueeze2", ("X", _AXES)),
    "concat": Older("concat", ("X", _AXIS)),
    "split": Older("split", ("X", Setting("sections", is_list=True), _AXIS)),
    "split_with_num": Older("split", ("X", _AXIS)),
    "slice": Older("slice", ("Input", _bounds("Starts"), _bounds("Ends"))),
    "shape": Older("shape", ("Input",)),
    "shape64": Older("shape64", ("Input",)),
    "cast": Older("cast", renamed={"dtype": "out_dtype"}),
    # Constants.
    "full": Older("fill_constant", ()),
    "full_int_array": Older("assign_value", (), {"value": "int64_values"}),
    "full_like": Older("fill_any_like", ("X", Setting("value"))),
    "full_with_tensor": Older(
        "fill_constant",
        (Setting("value"), Setting("shape", True, "ShapeTensorList", "ShapeTensor")),
    ),
    "full_batch_size_like": Older("fill_constant_batch_size_like", ("Input",)),
    "assign_value": Older("assign_value", (), {"values": "fp32_values"}),
    "assign_value_": Older("assign_value", (None,), {"values": "fp32_values"}),
}
