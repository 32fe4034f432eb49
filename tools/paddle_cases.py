"""The single-operator programs that `record_paddle` puts to paddlepaddle."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

RECORDING = Path(__file__).resolve().parents[1] / "tests" / "test_targets" / "paddle_recording.npz"
JSON_RECORDING = RECORDING.with_name("paddle3_recording.npz")
"""Of `record_paddle3`, whose programs are whole networks."""
JSON_NETWORKS = ("attention", "activations", "arithmetic", "shapes", "images", "sequences")


@dataclass(frozen=True)
class Stored:
    """A weight. Any other array is fed."""

    array: NDArray[Any]


@dataclass(frozen=True)
class Case:
    operator: str
    inputs: dict[str, Any]
    attributes: dict[str, Any] = field(default_factory=dict)
    outputs: dict[str, int] = field(default_factory=lambda: {"Out": 1})
    side_outputs: tuple[str, ...] = ()
    lod: list[int] | None = None


CASES: dict[str, Case] = {}

_random = np.random.default_rng(0)
_LOD = [0, 4, 5, 11]


def _values(*shape: int) -> NDArray[np.float32]:
    return (_random.integers(-32, 33, shape) / 16).astype(np.float32)


def _weight(*shape: int) -> Stored:
    return Stored(_values(*shape) / 2)


def _int32(*values: int) -> NDArray[np.int32]:
    return np.array(values, np.int32)


def _add(
    operator: str,
    inputs: dict[str, Any],
    *variants: dict[str, Any],
    output: str = "Out",
    count: int = 1,
    **rest: Any,
) -> None:
    for attributes in variants or [{}]:
        number = sum(case.operator == operator for case in CASES.values())
        CASES[f"{operator}-{number}"] = Case(operator, inputs, attributes, {output: count}, **rest)


def _activations() -> None:
    x = {"X": _values(2, 3, 4) * 4}
    for name in ("relu", "relu6", "sigmoid", "tanh", "abs", "floor", "erf", "silu", "swish"):
        _add(name, x)
    for name in ("exp", "log", "sqrt", "square"):
        _add(name, {"X": abs(_values(2, 3)) + 0.5})
    _add("hard_swish", x)
    _add("hard_sigmoid", x, {"slope": 0.3, "offset": 0.4})
    _add("leaky_relu", x, {"alpha": 0.1})
    _add("gelu", x, {"approximate": False}, {"approximate": True})
    _add("softmax", x, {"axis": 1}, {"axis": -1})
    for mode, shape in {"all": (1,), "channel": (3,), "element": (1, 3, 4, 5)}.items():
        _add("prelu", {"X": _values(2, 3, 4, 5), "Alpha": _weight(*shape)}, {"mode": mode})


def _arithmetic() -> None:
    x = _values(2, 3, 4, 4)
    for name in ("add", "sub", "mul", "div", "max", "min", "pow"):
        _add(f"elementwise_{name}", {"X": abs(x) + 0.5, "Y": _values(3, 4) + 0.03}, {"axis": 1})
    _add("elementwise_sub", {"X": _values(3), "Y": x}, {"axis": 1})
    _add("elementwise_sub", {"X": _values(4), "Y": x}, {"axis": -1})
    _add("elementwise_mul", {"X": x, "Y": _values(2, 3)}, {"axis": 0})
    _add("sum", {"X": [_values(2, 3) for _ in range(3)]})
    _add(
        "scale",
        {"X": x},
        *({"scale": 2.5, "bias": 1.0, "bias_after_scale": b} for b in (True, False)),
    )
    _add("pow", {"X": x}, {"factor": 3.0})
    _add("clip", {"X": x}, {"min": -0.5, "max": 1.0})
    for name in ("mean", "sum", "max", "min"):
        variants = {"dim": [2, -1], "keep_dim": True}, {"dim": [1]}, {"reduce_all": True}
        _add(f"reduce_{name}", {"X": x}, *variants)
    _add("arg_max", {"X": x}, {"axis": 1, "dtype": 3}, {"axis": -1, "keepdims": True, "dtype": 2})


def _convolutions() -> None:
    x = _values(2, 4, 7, 8)
    same = {"padding_algorithm": "SAME", "paddings": [5, 5]}
    _add(
        "conv2d",
        {"Input": x, "Filter": _weight(3, 4, 3, 2)},
        {"paddings": [0, 1, 2, 3], "strides": [2, 1]},
        {"paddings": [2, 1], "dilations": [2, 3]},
        {"padding_algorithm": "VALID", "paddings": [1, 1]},
        same | {"strides": [3, 2], "dilations": [2, 2]},
        output="Output",
    )
    pointwise = {"Input": x, "Filter": _weight(2, 4, 1, 1)}
    _add("conv2d", pointwise, same | {"strides": [4, 4]}, output="Output")
    depthwise = {"Input": x, "Filter": _weight(8, 1, 3, 3)}
    _add("depthwise_conv2d", depthwise, {"groups": 4}, output="Output")
    _add(
        "conv2d_transpose",
        {"Input": _values(1, 4, 3, 4), "Filter": _weight(4, 2, 3, 3)},
        {"strides": [2, 2], "paddings": [1, 0, 2, 1], "groups": 2},
        {"strides": [2, 3], "paddings": [1, 1], "output_padding": [1, 2], "dilations": [2, 1]},
        {"strides": [2, 2], "paddings": [1, 1], "output_size": [6, 7]},
        output="Output",
    )
    depthwise = {"Input": _values(1, 4, 3, 4), "Filter": _weight(4, 1, 2, 2)}
    _add("depthwise_conv2d_transpose", depthwise, {"groups": 4}, output="Output")


def _images() -> None:
    x = {"X": _values(1, 2, 7, 10)}
    window = {"ksize": [3, 3], "strides": [2, 2]}
    pools: list[dict[str, Any]] = [
        window | {"paddings": [1, 1]},
        window | {"paddings": [1, 1], "exclusive": False},
        window | {"paddings": [1, 1], "exclusive": False, "ceil_mode": True},
        window | {"paddings": [0, 1, 2, 0]},
        window | {"padding_algorithm": "SAME"},
        {"ksize": [2, 2], "strides": [2, 2], "ceil_mode": True},
        {"ksize": [1, 1], "strides": [4, 5], "padding_algorithm": "SAME"},
        {"ksize": [2, 2], "global_pooling": True},
    ]
    for kind in ("max", "avg"):
        _add("pool2d", x, *(pool | {"pooling_type": kind} for pool in pools))
    adaptive = [{"ksize": size, "adaptive": True} for size in ([3, 4], [1, 13])]
    _add("pool2d", x, *(pool | {"pooling_type": "avg"} for pool in adaptive))
    # This is what AdaptiveMaxPool2D exports to.
    _add("max_pool2d_with_index", x, window, *adaptive, side_outputs=("Mask",))

    for method in ("nearest", "bilinear"):
        plain = {"interp_method": method, "align_corners": False, "align_mode": 1}
        centred, cornered = plain | {"align_mode": 0}, plain | {"align_corners": True}
        for origin in (plain, centred, cornered):
            targets = {"out_h": 13, "out_w": 4}, {"scale": [2.0, 3.0]}, {"scale": [1.5, 0.75]}
            _add(f"{method}_interp_v2", x, *(origin | target for target in targets))
        _add(f"{method}_interp_v2", x, centred | {"out_h": 1, "out_w": 1})
        _add(f"{method}_interp_v2", x | {"OutSize": _int32(5, 12)}, plain)
        _add(f"{method}_interp_v2", x | {"SizeTensor": [_int32(9), _int32(6)]}, centred)
        _add(f"{method}_interp", x, plain | {"scale": 2.0}, centred | {"scale": 1.5})

    for mode in ("constant", "reflect", "replicate"):
        pads = {"paddings": [1, 2, 3, 0, 0, 1], "mode": mode, "value": 0.5}
        _add("pad3d", {"X": _values(1, 1, 2, 4, 3)}, pads)
    _add("shuffle_channel", {"X": _values(2, 6, 2, 3)}, {"group": 2})


def _layers() -> None:
    x = _values(2, 3, 4)
    _add("mul", {"X": x, "Y": _weight(12, 5)}, {"x_num_col_dims": 1})
    _add("mul", {"X": x, "Y": _weight(4, 5)}, {"x_num_col_dims": 2})
    _add("fc", {"Input": x, "W": _weight(12, 5), "Bias": _weight(5)}, {"activation_type": "relu"})
    _add("matmul", {"X": x, "Y": _values(2, 3, 5)}, {"transpose_X": True, "alpha": 0.5})
    _add("matmul_v2", {"X": x, "Y": _weight(5, 4)}, {"trans_y": True})
    _add("matmul_v2", {"X": x, "Y": _weight(4)})
    _add("bmm", {"X": x, "Y": _values(2, 4, 2)})
    statistics: dict[str, Any] = {"output": "Y", "side_outputs": ("Mean", "Variance")}
    gains = {"Scale": _weight(12), "Bias": _weight(12)}
    _add("layer_norm", {"X": x} | gains, {"begin_norm_axis": 1, "epsilon": 0.0009}, **statistics)
    _add("layer_norm", {"X": x}, {"begin_norm_axis": 2}, **statistics)
    for mode in ("downgrade_in_infer", "upscale_in_train"):
        settings = {"dropout_prob": 0.2, "is_test": True, "dropout_implementation": mode}
        _add("dropout", {"X": x}, settings, side_outputs=("Mask",))
    ids = np.array([[0], [2], [5], [2]])
    for name in ("lookup_table", "lookup_table_v2"):
        _add(name, {"Ids": ids, "W": _weight(6, 3)}, {"padding_idx": 2})


def _sequences() -> None:
    _add(
        "gru",
        {"Input": _values(11, 9), "Weight": _weight(3, 9), "Bias": _weight(1, 9)},
        *({}, {"is_reverse": True}, {"origin_mode": True}, {"activation": "relu"}),
        output="Hidden",
        side_outputs=("BatchGate", "BatchResetHiddenPrev", "BatchHidden"),
        lod=_LOD,
    )
    scores = {"Emission": _values(11, 5) / 2, "Transition": _weight(7, 5)}
    _add("crf_decoding", scores, output="ViterbiPath", lod=_LOD)


def _shapes() -> None:
    x = {"X": _values(2, 3, 1, 4)}
    second: dict[str, Any] = {"side_outputs": ("XShape",)}
    _add("reshape2", x, {"shape": [0, -1, 2]}, **second)
    _add("reshape2", x | {"Shape": _int32(4, 6)}, {"shape": [2, 12]}, **second)
    _add("transpose2", x, {"axis": [3, 0, 2, 1]}, **second)
    _add("flatten2", x, {"axis": 2}, **second)
    _add("flatten_contiguous_range", x, {"start_axis": 0, "stop_axis": -3}, **second)
    _add("squeeze2", x, {"axes": [-2]}, **second)
    _add("unsqueeze2", {"X": _values(2, 3)}, {"axes": [1, 0, -1]}, **second)
    _add("assign", x)
    _add("cast", x, {"in_dtype": 5, "out_dtype": 2})
    _add("stack", {"X": [_values(2, 3), _values(2, 3)]}, {"axis": -1}, output="Y")
    _add("split", x, {"axis": 3, "num": 2}, {"axis": 1, "sections": [-1, 1]}, count=2)
    cut = {"axes": [1, 3], "starts": [-1, 1], "ends": [1000, -1], "infer_flags": [1, 1]}
    _add("slice", {"Input": x["X"]}, cut, cut | {"decrease_axis": [1]})
    _add("slice", {"Input": x["X"], "StartsTensor": _int32(1, 0)}, cut | {"infer_flags": [-1, -1]})
    _add("fill_any_like", x, {"value": 2.0, "dtype": -1})
    like_batch = {"shape": [4, -1, 3], "output_dim_idx": 1, "value": 0.5, "dtype": 5}
    _add("fill_constant_batch_size_like", {"Input": x["X"]}, like_batch)
    _add(
        "fill_constant",
        {"ShapeTensorList": [_int32(2), _int32(3)]},
        {"value": 7.0, "dtype": 3, "shape": [-1, -1]},
    )


for _group in (_activations, _arithmetic, _convolutions, _images, _layers, _sequences, _shapes):
    _group()
