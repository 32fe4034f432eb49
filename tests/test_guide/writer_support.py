"""Ways to look at a written model that share no code with the writer."""

import numpy as np
from ai_edge_litert import schema_py_generated as schema
from ai_edge_litert.interpreter import Interpreter, OpResolverType


def parse(data):
    return schema.ModelT.InitFromPackedBuf(data, 0)


def plain(value):
    """Schema objects as comparable values. An empty vector counts as an absent one."""
    if isinstance(value, np.ndarray | list):
        return [plain(each) for each in value] or None
    if isinstance(value, np.generic):
        return value.item()
    if hasattr(value, "__dict__"):
        return {key: plain(each) for key, each in vars(value).items()}
    return value


def structure(data):
    """All of a model, with buffers and operator codes in place of their numbers."""
    model = plain(parse(data))
    buffers, codes, seen = model.pop("buffers"), model.pop("operatorCodes"), {}

    def buffer(index):
        content = buffers[index]["data"]
        return content and (seen.setdefault(index, len(seen)), content)  # Sharing shows.

    for subgraph in model["subgraphs"]:
        for tensor in subgraph["tensors"]:
            tensor["buffer"] = buffer(tensor["buffer"])
        for operator in subgraph["operators"] or ():
            operator["opcodeIndex"] = codes[operator["opcodeIndex"]]
    for entry in model["metadata"] or ():
        entry["buffer"] = buffer(entry["buffer"])
    model["metadataBuffer"] = [buffer(each) for each in model["metadataBuffer"] or ()]
    return model


def interpreter(data, **options):
    """Built-in kernels fuse nothing, so a tensor's bits do not depend on what follows it."""
    kernels = OpResolverType.BUILTIN_WITHOUT_DEFAULT_DELEGATES
    loaded = Interpreter(model_content=data, experimental_op_resolver_type=kernels, **options)
    loaded.allocate_tensors()
    return loaded


def invoke(loaded, *arrays):
    for details, array in zip(loaded.get_input_details(), arrays, strict=True):
        loaded.set_tensor(details["index"], np.asarray(array, details["dtype"]))
    loaded.invoke()
    return [loaded.get_tensor(each["index"]) for each in loaded.get_output_details()]


def run(data, *arrays):
    return invoke(interpreter(data), *arrays)


def every_tensor(data, *arrays):
    """A function from a tensor's index to its value after one run."""
    loaded = interpreter(data, experimental_preserve_all_tensors=True)
    invoke(loaded, *arrays)
    return loaded.get_tensor


def bits(arrays):
    """An array of objects holds only the addresses of its strings."""
    return [(a.dtype, a.shape, a.tolist() if a.dtype == object else a.tobytes()) for a in arrays]
