"""BERTs written in the many ways that converters spell them. Every size is the same."""

import numpy as np
from ai_edge_litert import schema_py_generated as schema

from targets.tflite.edit.graph import options
from tools import tiny_models as tiny
from tools.tiny_models import RandomBuilder, pack_bert

N = 16
"""Both the length and the hidden size."""
ROWS = (1, N, N)


def bert_with(step, build=None):
    """A model with `step(build, x, mask)` between its embeddings and its encoder."""
    build = build or RandomBuilder()
    ids, _, mask = tiny.bert_inputs(build, N)
    x = step(build, build.gather(build.weights(len(tiny.BERT_VOCABULARY), N), ids), mask)
    x = tiny.encoder_layer(build, x, tiny.attention_bias(build, mask))
    return pack_bert(build.finish(tiny.classification_head(build, x)), tiny.BERT_VOCABULARY, "ab")


def unrolled_bert(by, keys_first):
    """Older converters write a batched product as one FULLY_CONNECTED for each head."""

    class Unrolling(RandomBuilder):
        def matmul(self, x, y, *, transpose_y=False):
            if transpose_y and keys_first:
                return self.transpose(self.unrolled(y, x), 0, 1, 3, 2)
            return self.unrolled(x, y if transpose_y else self.transpose(y, 0, 1, 3, 2))

        def unrolled(self, x, y):
            *outer, rows, _ = self.graph.shape(x)
            shape = rows, self.graph.shape(y)[-2]
            products = [
                self.op("FULLY_CONNECTED", [*pair, -1], shape, options("FullyConnected"))
                for pair in zip(self.heads(x), self.heads(y), strict=True)
            ]
            packed = self.op("PACK", products, (2, *shape), options("Pack", valuesCount=2))
            return self.reshape(packed, *outer, *shape)

        def heads(self, x):
            matrix = self.graph.shape(x)[-2:]
            x = self.reshape(x, 2, *matrix)
            if by == "UNPACK":
                return several(self, by, [x], [matrix] * 2, options("Unpack", num=2))
            if by == "SPLIT":
                halves = options("Split", numSplits=2)
                parts = several(self, by, [self.ints(0), x], [(1, *matrix)] * 2, halves)
            else:
                parts = [self.slice(x, (head, 0, 0), (1, *matrix)) for head in range(2)]
            return [self.reshape(part, *matrix) for part in parts]

    return bert_with(lambda build, x, mask: x, Unrolling())


def strided_slice(build, x, begin, end, shape, dtype=np.float32, **masks):
    bounds = [build.ints(each) for each in (begin, end, [1] * len(begin))]
    return build.op("STRIDED_SLICE", [x, *bounds], shape, options("StridedSlice", **masks), dtype)


def several(build, kind, inputs, shapes, settings):
    outputs = [build.graph.add_tensor(shape, np.float32) for shape in shapes]
    build.graph.add_operator(kind, inputs, outputs, settings)
    return outputs


def positions_from_shape(build, x, mask):
    shape = build.op("SHAPE", [mask], (2,), options("Shape", outType=2), np.int32)
    length = strided_slice(build, shape, [1], [2], (), np.int32, shrinkAxisMask=1)
    positions = build.op("RANGE", [build.ints(0), length, build.ints(1)], (N,), dtype=np.int32)
    return build.elementwise("ADD", x, build.gather(build.weights(40, N), positions))


def int8_positions(build, x, mask):
    table = build.graph.add_constant(np.arange(N * N).reshape(N, N) % 23, np.int8)
    parameters = build.graph.tensors[table].quantization = schema.QuantizationParametersT()
    parameters.scale, parameters.zeroPoint = np.linspace(0.01, 0.1, N).tolist(), [0] * N
    return build.elementwise("ADD", x, build.op("DEQUANTIZE", [table], (N, N)))


def one_constant_for_positions_and_features(build, x, mask):
    shared = build.weights(*ROWS)
    return build.matmul(build.elementwise("ADD", x, shared), shared)


def merged_axes(build, x, mask):
    flat = build.op("RESHAPE", [x], (N * N,), options("Reshape", newShape=[-1]))
    halves = build.reshape(build.elementwise("ADD", flat, build.weights(N * N)), 2 * N, N // 2)
    features_first = build.transpose(build.reshape(build.dense(halves, N // 2), N, N), 1, 0)
    restored = build.transpose(build.reshape(features_first, 4, 4, N), 2, 0, 1)
    return build.reshape(restored, *ROWS)


def one_hot(build, x, mask):
    inputs = [mask, build.ints(N), build.floats(1), build.floats(0)]
    hot = build.op("ONE_HOT", inputs, ROWS, options("OneHot", axis=-1))
    return build.elementwise("ADD", x, build.dense(hot, N))


def tiled_mask(build, x, mask, kind="TILE", argument=(1, N, 1)):
    row = build.op("EXPAND_DIMS", [build.op("CAST", [mask], (1, N)), build.ints(1)], (1, 1, N))
    square = build.op(kind, [row, build.ints(argument)], ROWS)
    return build.elementwise("ADD", x, build.matmul(square, x))


def broadcast_mask(build, x, mask):
    return tiled_mask(build, x, mask, "BROADCAST_TO", ROWS)


def ellipsis_and_new_axis(build, x, mask):
    """As in `x * mask[..., None] + x[..., :1, :]`."""
    is_token = build.op("CAST", [mask], (1, N))
    column = strided_slice(
        build, is_token, [0, 0], [0, 0], (1, N, 1), ellipsisMask=1, newAxisMask=2
    )
    first = strided_slice(build, x, [0, 0, 0], [0, 1, N], (1, 1, N), ellipsisMask=1)
    return build.elementwise("ADD", build.elementwise("MUL", x, column), first)


def filled(build, x, mask):
    value = strided_slice(build, x, [0, 1, 0], [1, 2, 1], (), shrinkAxisMask=7)
    return build.elementwise("ADD", x, build.op("FILL", [build.ints(ROWS), value], ROWS))


def split_and_joined(build, x, mask):
    half = (1, N, N // 2)
    parts = several(build, "SPLIT", [build.ints(2), x], [half] * 2, options("Split", numSplits=2))
    packed = build.op("PACK", parts, (2, *half), options("Pack", valuesCount=2))
    parts = several(build, "UNPACK", [packed], [half] * 2, options("Unpack", num=2))
    return build.op("CONCATENATION", parts[::-1], ROWS, options("Concatenation", axis=-1))


def previous_token(build, x, mask):
    inputs, shapes = [x, build.ints([N - 1, 1]), build.ints(1)], [(1, N - 1, N), (1, 1, N)]
    head, _ = several(build, "SPLIT_V", inputs, shapes, options("SplitV", numSplits=2))
    parts = [build.floats(np.zeros((1, 1, N))), head]
    shifted = build.op("CONCATENATION", parts, ROWS, options("Concatenation", axis=1))
    return build.elementwise("ADD", x, shifted)


def neighbouring_tokens(build, x, mask):
    """MobileBERT's embedding, which reads the slot after the last token."""
    rest = (1, N - 1, N)
    tail = build.slice(x, (0, 1, 0), rest)
    head = strided_slice(build, x, [0, 0, 0], [0, -1, 0], rest, beginMask=7, endMask=5)
    after = build.op("PAD", [tail, build.ints([[0, 0], [0, 1], [0, 0]])], ROWS)
    before = build.op("PAD", [head, build.ints([[0, 0], [1, 0], [0, 0]])], ROWS)
    joined = options("Concatenation", axis=2)
    return build.dense(build.op("CONCATENATION", [after, x, before], (1, N, 3 * N), joined), N)


def unmasked_mean(build, x, mask):
    return build.elementwise("ADD", x, build.reduce("MEAN", x, 1))


def last_slot(build, x, mask):
    return build.elementwise("ADD", x, build.slice(x, (0, N - 1, 0), (1, 1, N)))


def reversed_tokens(build, x, mask):
    return build.op("REVERSE_V2", [x, build.ints([1])], ROWS)
