"""Writes an ONNX graph whose matrix products run on 8-bit integers.

XNNPACK widens int8 to 16 bits on AVX2, which leaves it barely faster than float32. ONNX Runtime
multiplies bytes directly, but its own quantisation takes one scale for all tokens, so the
rounding of each token is spelled out here.
"""

from typing import Any, BinaryIO

import numpy as np
from numpy.typing import ArrayLike, DTypeLike
from onnx import NodeProto, TensorProto, ValueInfoProto, helper, numpy_helper

from targets.checkpoint.emitter import ANY, Shape
from targets.checkpoint.weights import Floats

# Without VNNI, x86 adds products in pairs, in 16 bits. 2 x 255 x 64 is the most that fits.
_LARGEST_WEIGHT = 64
_LARGEST_ACTIVATION, _ZERO_POINT = 127, 128
_SMALLEST_SCALE = 1e-20
_RUNTIMES_OWN = "com.microsoft"
_OPERATOR_SETS = {"": 20, _RUNTIMES_OWN: 1}
_IR_VERSION = 9


class Int8Builder:
    """Methods take and return tensor names."""

    def __init__(self, file: BinaryIO) -> None:
        self._file = file
        self._inputs: list[ValueInfoProto] = []
        self._constants: list[TensorProto] = []
        self._nodes: list[NodeProto] = []
        self._rounded: dict[str, tuple[str, str]] = {}

    def input(self, name: str, shape: Shape) -> str:
        sizes = [None if size == ANY else size for size in shape]
        self._inputs.append(helper.make_tensor_value_info(name, TensorProto.FLOAT, sizes))
        return name

    def finish(self, output: str) -> None:
        outputs = [helper.make_tensor_value_info(output, TensorProto.FLOAT, None)]
        graph = helper.make_graph(self._nodes, "encoder", self._inputs, outputs, self._constants)
        self._constants.clear()
        sets = [helper.make_opsetid(*each) for each in _OPERATOR_SETS.items()]
        model = helper.make_model(graph, opset_imports=sets, ir_version=_IR_VERSION)
        self._file.write(model.SerializeToString())

    def add(self, x: str, y: str) -> str:
        return self._op("Add", x, y)

    def reshape(self, x: str, *shape: int) -> str:
        return self._op("Reshape", x, self._constant(shape, np.int64))

    def transpose(self, x: str, *order: int) -> str:
        return self._op("Transpose", x, perm=order)

    def matmul(self, x: str, y: str, *, transpose_y: bool = False) -> str:
        return self._op("FusedMatMul", x, y, transB=int(transpose_y), domain=_RUNTIMES_OWN)

    def dense(self, x: str, matrix: Floats, bias: Floats, *, exact: bool = False) -> str:
        if exact:
            return self._op("Gemm", x, self._constant(matrix), self._constant(bias), transB=1)
        rounded, token_scales = self._round_tokens(x)
        scales = np.maximum(np.abs(matrix).max(axis=1) / _LARGEST_WEIGHT, _SMALLEST_SCALE)
        product = self._op(
            "MatMulIntegerToFloat",
            rounded,
            self._constant(np.rint(matrix.T / scales), np.int8),
            self._constant(1),
            self._constant(scales),
            self._constant(_ZERO_POINT, np.uint8),
            domain=_RUNTIMES_OWN,
        )
        return self.add(self._op("Mul", product, token_scales), self._constant(bias))

    def layer_norm(self, x: str, gain: Floats, bias: Floats, epsilon: float) -> str:
        gains, biases = self._constant(gain), self._constant(bias)
        return self._op("LayerNormalization", x, gains, biases, epsilon=epsilon)

    def activate(self, x: str, name: str) -> str:
        match name:
            case "gelu" | "gelu_tanh":
                return self._op("Gelu", x, approximate="none" if name == "gelu" else "tanh")
            case "silu":
                return self._op("Mul", x, self._op("Sigmoid", x))
        return self._op(name.capitalize(), x)

    def _round_tokens(self, x: str) -> tuple[str, str]:
        """Each row as bytes, and the rows' scales. Query, key and value share them."""
        if x not in self._rounded:
            largest = self._op("ReduceMax", self._op("Abs", x), self._constant([1], np.int64))
            scales = self._op("Div", largest, self._constant(_LARGEST_ACTIVATION))
            scales = self._op("Max", scales, self._constant(_SMALLEST_SCALE))
            one, zero_point = self._constant(1), self._constant(_ZERO_POINT, np.uint8)
            rounded = self._op("QuantizeLinear", self._op("Div", x, scales), one, zero_point)
            self._rounded[x] = rounded, scales
        return self._rounded[x]

    def _constant(self, values: ArrayLike, dtype: DTypeLike = np.float32) -> str:
        name = f"constant_{len(self._constants)}"
        self._constants.append(numpy_helper.from_array(np.asarray(values, dtype), name))
        return name

    def _op(self, kind: str, *inputs: str, **attributes: Any) -> str:
        name = f"{kind}_{len(self._nodes)}"
        self._nodes.append(helper.make_node(kind, inputs, [name], **attributes))
        return name
