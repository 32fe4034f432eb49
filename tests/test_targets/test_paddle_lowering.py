"""What Paddle-Lite's optimiser adds to a program, and what is refused."""

import numpy as np
import pytest

from targets import families
from targets.errors import InvalidInput, InvalidModel
from targets.executor import LoadOptions
from targets.tensors import Tensor
from tests.support.paddle_programs import operator, write_program

X = np.linspace(-8, 8, 24, dtype=np.float32).reshape(1, 2, 3, 4)
IDENTITY = np.eye(2, dtype=np.float32).reshape(2, 2, 1, 1)
ARM_FLOAT, ARM_INT8 = "4/1/1", "4/2/1"


@pytest.fixture
def run(tmp_path):
    def run(operators, weights=None, x=X):
        write_program(tmp_path, operators, weights, feeds={"x": (-1,) * x.ndim})
        return families.load(tmp_path, LoadOptions()).run([Tensor(x)])[0].array

    return run


def conv(source="x", result="y", inputs=None, kind="conv2d", **attributes):
    inputs = {"Input": source, "Filter": "w"} | (inputs or {})
    return operator(kind, inputs, {"Output": result}, **attributes)


def unary(kind, **attributes):
    return operator(kind, {"X": "x"}, {"Out": "y"}, **attributes)


def quantise(scale, result="q"):
    kernel = f"fp32_to_int8/{ARM_INT8}"
    return operator("calib", {"Input": "x"}, {"Out": result}, kernel, scale=scale)


@pytest.mark.parametrize(
    ("attributes", "expected"),
    [
        ({"act_type": "relu6", "fuse_brelu_threshold": 5.0}, X.clip(0, 5)),
        ({"act_type": "leaky_relu", "leaky_relu_alpha": 0.25}, np.maximum(X, X / 4)),
        ({"act_type": "hard_sigmoid", "slope": 0.1, "offset": 0.3}, (X / 10 + 0.3).clip(0, 1)),
        (
            {"act_type": "hard_swish", "hard_swish_threshold": 4.0, "hard_swish_offset": 1.0},
            X * (X + 1).clip(0, 4) / 6,
        ),
        ({"act_type": "swish", "swish_scale": 2.0, "fuse_swish": True}, X / (1 + np.exp(-2 * X))),
        ({"act_type": "relu", "fuse_relu": True, "with_act": False}, X),
    ],
)
def test_fused_activations_use_their_constants(run, attributes, expected):
    result = run([conv(**{"with_act": True} | attributes)], {"w": IDENTITY})
    np.testing.assert_allclose(result, expected, atol=1e-5)


def test_fused_residual_comes_between_two_activations(run):
    fused = conv(
        inputs={"SecondInput": "x"},
        with_act=True,
        act_type="tanh",
        fuse_elementwise_op_type="fusion_elementwise_add_activation",
    )
    np.testing.assert_allclose(run([fused], {"w": IDENTITY}), (np.tanh(X) + X).clip(0), atol=1e-5)


def test_scale_fused_with_an_activation_and_another_scale(run):
    first = {"scale": 2.0, "bias": 1.0, "activation_type": "relu6", "alpha": 6.0}
    second = {"fuse_scaleact": True, "scale1": 3.0, "bias1": -1.0}
    result = run([operator("scale", {"X": "x"}, {"Out": "y"}, **first, **second)])
    np.testing.assert_allclose(result, (2 * X + 1).clip(0, 6) * 3 - 1, atol=1e-5)


def test_fc_from_a_matmul_keeps_leading_axes_and_drops_padding(run):
    padded = np.arange(8 * 6, dtype=np.float32).reshape(8, 6)
    fc = operator(
        "fc", {"Input": "x", "W": "w"}, {"Out": "y"}, op_type="matmul_v2", padding_weights=True
    )
    np.testing.assert_allclose(run([fc], {"w": padded}), X @ padded[:4, :2], atol=1e-4)


@pytest.mark.parametrize("place", ["1/1/1", "2/1/1", "5/5/4", "17/5/7", "99/1/1"])
def test_the_place_is_only_advice(run, place):
    np.testing.assert_array_equal(run([conv(kernel=f"def/{place}")], {"w": IDENTITY}), X)


@pytest.mark.parametrize(
    ("kind", "slots", "scheme", "scales"),
    [
        ("mul", ("X", "Y"), {"quantize_weight_bits": 8}, [0.5, 0.25, 2.0, 1.0]),
        ("matmul_v2", ("X", "Y"), {"quantization_type": "post_weight_abs_max"}, [0.5]),
    ],
)
def test_weight_only_quantisation_is_undone(run, kind, slots, scheme, scales):
    x, w = X.reshape(6, 4), np.arange(-8, 8, dtype=np.int8).reshape(4, 4)
    copy = operator("io_copy_once", {"Input": "w"}, {"Out": "w/target_trans"})
    inputs = dict(zip(slots, ("x", "w/target_trans"), strict=True))
    product = operator(kind, inputs, {"Out": "y"}, w_quant_scale=scales, **scheme)
    np.testing.assert_allclose(run([copy, product], {"w": w}, x), x @ (w * scales), atol=1e-4)


def test_quantising_rounds_halves_away_from_zero_and_clips_to_127(run):
    x = np.array([-500, -2.5, -0.5, 0.49999997, 0.5, 1.5, 2.5, 500], np.float32)
    result = run([quantise(1.0, "y")], x=x)
    assert result.dtype == np.int8
    assert result.tolist() == [-127, -3, -1, 0, 1, 2, 3, 127]


@pytest.mark.parametrize(
    "scales",
    [
        {"Input0_scale": [0.5], "Filter0_scale": [1.0, 3.0], "Output0_scale": [0.25]},
        {"input_scale": 0.5, "weight_scale": [1.0, 3.0], "output_scale": 0.25},
    ],
)
def test_the_alias_decides_whether_an_int8_kernel_requantises(run, scales):
    x, weights = np.full((1, 2, 1, 1), 2.1, np.float32), {"w": IDENTITY.astype(np.int8)}
    results = {
        alias: run([quantise(0.5), conv("q", kernel=f"{alias}/{ARM_INT8}", **scales)], weights, x)
        for alias in ("fp32_out", "int8_out")
    }
    assert results["fp32_out"].ravel().tolist() == [2, 6]
    assert results["int8_out"].ravel().tolist() == [8, 24]


def test_a_fixed_output_size_never_crops_the_answer_to_another_input(run):
    enlarge = [conv(kind="conv2d_transpose", strides=[2, 2], output_size=[5, 8])]
    assert run(enlarge, {"w": IDENTITY}).shape == (1, 2, 5, 8)
    for size in ((4, 4), (3, 3)):
        with pytest.raises(InvalidInput, match="conv2d_transpose"):
            run(enlarge, {"w": IDENTITY}, np.ones((1, 2, *size), np.float32))


def test_one_obstacle_does_not_hide_the_others_of_its_operator(run):
    unusable = conv(with_act=True, act_type="mish", data_format="NHWC")
    with pytest.raises(InvalidModel, match=r"Filter in int8.*mish.*NHWC"):
        run([unusable], {"w": IDENTITY.astype(np.int8)})


def test_every_obstacle_is_named_in_one_message(run):
    operators = [
        operator("multiclass_nms", {"X": "x"}, {"Out": "a"}),
        conv("a", "b", with_act=True, act_type="mish", padding_algorithm="CIRCULAR"),
        conv("b", "c", {"ResidualData": "x"}, data_format="NHWC"),
        operator("pool2d", {"X": "c"}, {"Out": "d"}, pooling_type="lp"),
        operator("relu", {"X": "d"}, {"Out": "e"}, f"def/{ARM_INT8}"),
        conv("e", "f", kernel=f"winograd_out/{ARM_FLOAT}"),
        operator("elementwise_add", {"X": "f", "Y": "absent"}, {"Out": "g"}, fuse_scale=True),
        operator("while", {"X": "g"}, {"Out": "y"}),
    ]
    with pytest.raises(InvalidModel) as refusal:
        run(operators, {"w": IDENTITY})
    for obstacle in (
        *("multiclass_nms", "mish", "CIRCULAR", "ResidualData", "NHWC", "'lp'"),
        *("relu/def/arm/int8", "winograd_out", "'absent'", "fuse_scale", "while"),
    ):
        assert obstacle in str(refusal.value)


def test_a_scale_may_be_stored_as_integers(run):
    enlarged = run([unary("nearest_interp_v2", scale=[2, 3], align_corners=False)])
    np.testing.assert_array_equal(enlarged, X.repeat(2, axis=2).repeat(3, axis=3))


@pytest.mark.parametrize(
    ("operators", "weight", "named"),
    [
        ([conv()], IDENTITY.astype(np.int8), "Filter in int8"),
        ([conv(quantization_type="log2")], IDENTITY, "log2"),
        ([conv(quantize_weight_bits=8, w_quant_scale=[1.0] * 3)], IDENTITY.astype("i1"), "int8"),
        ([conv(strides=[0, 1])], IDENTITY, "strides"),
        ([conv(groups="two")], IDENTITY, "groups"),
        ([operator("concat", {}, {"Out": "y"})], IDENTITY, "concat with"),
        ([conv(paddings=[20_000] * 2)], IDENTITY, "paddings"),
        ([conv(kind="conv2d_transpose", strides=[20_000] * 2)], IDENTITY, "strides"),
        ([unary("pad3d", paddings=[20_000] * 6)], IDENTITY, "paddings"),
        ([unary("bilinear_interp_v2", out_h=40_000, out_w=40_000)], IDENTITY, "40000 by 40000"),
        ([unary("nearest_interp_v2", scale=[2.0, float("inf")])], IDENTITY, "scale"),
        ([conv(kernel="def")], IDENTITY, "kernel attribute"),
        ([conv(inputs={"Bias": "w"})], IDENTITY, "4 biases for 2"),
        ([operator("fill_constant", {}, {"Out": "y"}, shape=[1 << 30] * 2)], IDENTITY, "shape"),
        (
            [operator("max_pool2d_with_index", {"X": "x"}, {"Out": "z", "Mask": "y"})],
            IDENTITY,
            "output Mask",
        ),
    ],
)
def test_what_cannot_be_computed_faithfully_is_refused(run, operators, weight, named):
    with pytest.raises(InvalidModel, match=named):
        run(operators, {"w": weight})
