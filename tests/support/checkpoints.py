"""What the tests of Hugging Face folders share."""

import json
from contextlib import ExitStack, contextmanager

import numpy as np
from onnx import TensorProto, helper, numpy_helper

from guide import ModelFileNotAvailable
from guide._hub import HubModel, downloaded
from tests.support import quick
from tests.support.prerequisites import require
from tools.record_checkpoints import QUERIES, TEXTS
from tools.tiny_checkpoints import VARIANTS, WORD_PIECES, write_checkpoint, write_json


def vectors(executor, texts):
    return np.array([each.vector for each in executor.capabilities["embed"](texts)])


def relevance(executor, query, texts):
    return np.array([each.score for each in executor.capabilities["rerank"](query, texts)])


def answers(executor, task):
    """In the form in which they are recorded."""
    if task == "embed":
        return vectors(executor, TEXTS)
    if task == "rerank":
        return np.array([relevance(executor, query, TEXTS) for query in QUERIES])
    return np.array([result.scores for result in executor.capabilities["classify"](TEXTS)])


@contextmanager
def real_model(name, revision=None):
    quick.skip_if_on()
    with ExitStack() as stack:
        try:
            folder = stack.enter_context(downloaded(HubModel(name, revision), print))
        except ModelFileNotAvailable as error:
            require(False, error.message)
        yield folder


def edit_json(path, **changes):
    write_json(path, json.loads(path.read_text()) | changes)


def write_onnx_export(folder, output="logits", length="tokens", weight=None):
    """A bag of words, quantised dynamically, as ONNX Runtime's own tool would do it.

    With a `weight`, the sums for the first label are as large as bytes can make them.
    """
    write_checkpoint(folder, VARIANTS["bert"])
    (folder / "model.safetensors").unlink()
    random = np.random.default_rng(0)
    table = random.lognormal(size=(len(WORD_PIECES), 64))
    matrix = random.integers(-127, 128, (64, 3))
    if weight:
        table[:], matrix[:] = 1, [weight, 70, 0]
    constants = {
        "table": table.astype("f4"),
        "matrix": matrix.astype("i1"),
        "unit": np.float32(1e-3),
    }
    node = helper.make_node
    nodes = [
        node("Gather", ["table", "input_ids"], ["last_hidden_state"]),
        node("DynamicQuantizeLinear", ["last_hidden_state"], ["bytes", "scale", "zero"]),
        node("MatMulInteger", ["bytes", "matrix", "zero"], ["sums"]),
        node("Cast", ["sums"], ["floats"], to=TensorProto.FLOAT),
        node("Mul", ["scale", "unit"], ["both"]),
        node("Mul", ["floats", "both"], ["token_logits"]),
        node("ReduceMean", ["token_logits"], ["logits"], axes=[1], keepdims=0),
    ]
    graph = helper.make_graph(
        nodes,
        "bag",
        [
            helper.make_tensor_value_info(name, TensorProto.INT64, ["texts", length])
            for name in ("input_ids", "attention_mask")
        ],
        [helper.make_tensor_value_info(output, TensorProto.FLOAT, None)],
        [numpy_helper.from_array(np.asarray(each), name) for name, each in constants.items()],
    )
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8)
    (folder / "onnx").mkdir()
    (folder / "onnx/model.onnx").write_bytes(model.SerializeToString())
    return folder
