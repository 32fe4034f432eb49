"""Interpolation and padding of images."""

import numpy as np

from targets.paddle.lowering.rules import (
    LARGEST_ENLARGEMENT,
    MOST_VALUES,
    WIDEST_PADDING,
    Node,
    lowers,
)
from targets.paddle.program import Unsupported
from targets.runtimes.onnx.builder import FLOAT, INT64, Value

_PAD_MODES = {"constant": "constant", "reflect": "reflect", "replicate": "edge"}


@lowers("nearest_interp", "nearest_interp_v2")
def nearest(node: Node) -> Value:
    x, aligns_corners = node.input(), node.get("align_corners", True)
    node.choice("interp_method", "nearest")
    node.ignore("align_mode")
    size, scales = _target(node, x)
    if scales and not aligns_corners and all(scale.is_integer() for scale in scales):
        return _resize(node, x, size, scales, "nearest", "asymmetric")

    # Resize rounds differently at the borders between pixels, so pick them as Paddle does.
    graph, emit = node.graph, node.emit
    for index, axis in enumerate((2, 3)):
        old = graph.cast(graph.sizes(x, axis, axis + 1), FLOAT)
        new = graph.cast(emit("Gather", size, np.array(index), rank=0), FLOAT)
        if aligns_corners:
            step = emit("Div", emit("Sub", old, 1), emit("Max", emit("Sub", new, 1), 1))
        else:
            step = graph.constant(1 / scales[index]) if scales else emit("Div", old, new)
        places = emit("Mul", emit("Range", 0, new, 1, rank=1), step)
        places = emit("Add", places, 0.5) if aligns_corners else places
        x = emit("Gather", x, graph.cast(places, INT64), axis=axis)
    return x


@lowers("bilinear_interp", "bilinear_interp_v2")
def bilinear(node: Node) -> Value:
    x = node.input()
    node.choice("interp_method", "bilinear")
    origin = "asymmetric" if node.choice("align_mode", 1, 0) else "pytorch_half_pixel"
    size, scales = _target(node, x)
    if node.get("align_corners", True):
        return _resize(node, x, size, None, "linear", "align_corners")
    return _resize(node, x, size, scales, "linear", origin)


def _target(node: Node, x: Value) -> tuple[Value, list[float] | None]:
    """The new height and width, and the scales if it is they that set the step between pixels."""
    graph, is_v2 = node.graph, node.type.endswith("_v2")
    node.ignore("out_d")
    fixed = node.get("out_h", -1), node.get("out_w", -1)
    scales: list[float] = node.get("scale", []) if is_v2 else [node.get("scale", 0.0)]
    listed, whole = node.inputs("SizeTensor"), node.inputs("OutSize")
    if listed or whole:
        return graph.reshape(graph.join(*(listed or whole)), 2), None
    if scales and min(scales) > 0:
        scales = [float(scales[0]), float(scales[-1])]
        if not all(scale <= LARGEST_ENLARGEMENT for scale in scales):
            node.refuse("scale")
        size = node.emit("Mul", graph.cast(graph.sizes(x, 2), FLOAT), np.array(scales, FLOAT))
        return graph.cast(size, INT64), scales if is_v2 or scales[0].is_integer() else None
    if min(fixed) < 1:
        raise Unsupported(f"{node.type} with neither a size nor a fixed scale")
    if fixed[0] * fixed[1] > MOST_VALUES:
        raise Unsupported(f"{node.type} to a size of {fixed[0]} by {fixed[1]}")
    return graph.join(*fixed), None


def _resize(
    node: Node, x: Value, size: Value, scales: list[float] | None, mode: str, origin: str
) -> Value:
    return node.emit(
        "Resize",
        *(x, None, np.array([1, 1, *scales], FLOAT) if scales else None),
        None if scales else node.graph.join(node.graph.sizes(x, 0, 2), size),
        mode=mode,
        coordinate_transformation_mode=origin,
        nearest_mode="floor",
    )


@lowers("pad3d")
def pad3d(node: Node) -> Value:
    node.choice("data_format", "NCDHW")
    left, right, top, bottom, front, back = node.integers("paddings")
    pads = [0, 0, front, top, left, 0, 0, back, bottom, right]
    if max(pads) > WIDEST_PADDING:
        node.refuse("paddings")
    mode = _PAD_MODES[node.choice("mode", *_PAD_MODES)]
    return node.emit("Pad", node.input(), pads, node.get("value", 0.0), mode=mode)
