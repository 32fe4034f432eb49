"""Small ONNX files."""

import numpy as np
from onnx import TensorProto, helper, numpy_helper


def floats(name, shape=None):
    return helper.make_tensor_value_info(name, TensorProto.FLOAT, shape)


def model_bytes(nodes, inputs, outputs, weights=(), **fields):
    graph = helper.make_graph(nodes, "test", inputs, outputs, weights)
    sets = [helper.make_opsetid("", 17), helper.make_opsetid("ai.onnx.ml", 3)]
    return helper.make_model(graph, opset_imports=sets, ir_version=8, **fields).SerializeToString()


def product(weight, *, location=None, **fields):
    """y = x @ weight. With a location, the weight's bytes are expected in that file."""
    stored = numpy_helper.from_array(np.asarray(weight, np.float32), "w")
    if location is not None:
        stored.data_location = TensorProto.EXTERNAL
        stored.external_data.add(key="location", value=location)
        stored.external_data.add(key="length", value=str(len(stored.raw_data)))
        stored.ClearField("raw_data")
    node = helper.make_node("MatMul", ["x", "w"], ["y"])
    return model_bytes(
        [node], [floats("x", ["rows", len(weight)])], [floats("y")], [stored], **fields
    )
