"""What we read of an ONNX file ourselves, before the runtime sees it."""

from collections.abc import Iterator
from pathlib import Path

from onnx import TensorProto, helper

from targets import onnx
from targets.errors import InvalidModel
from targets.runtimes.onnx.outline import check_external_data, describe_file
from tools.fuzz.harness import Harness, require_plain, write_files


def _check(data: bytes, folder: Path) -> None:
    write_files(folder, {"model.onnx": data, "w.bin": bytes(8)})
    onnx.recognise(folder / "model.onnx", data[:256])
    check_external_data(folder / "model.onnx")
    require_plain(describe_file(folder / "model.onnx"))


def _models(folder: Path) -> Iterator[bytes]:
    # libFuzzer lengthens inputs too slowly to outgrow a file name, or Python's int(), unaided.
    for location, length in (("w.bin", "4"), ("w" * 256, "4"), ("w.bin", "4".zfill(4301))):
        entries = {"location": location, "offset": "4", "length": length}
        weight = TensorProto(
            name="w", external_data=[{"key": k, "value": v} for k, v in entries.items()]
        )
        ends = [helper.make_tensor_value_info("x", TensorProto.FLOAT, ["rows", 2])]
        branch = helper.make_graph(
            [helper.make_node("Constant", [], ["x"], value=weight)], "b", [], ends
        )
        sparse = helper.make_sparse_tensor(TensorProto(), TensorProto(), [1])
        node = helper.make_node("If", ["x"], ["y"], then_branch=branch, sparse_value=sparse)
        graph = helper.make_graph([node], "g", ends, ends, sparse_initializer=[sparse])
        function = helper.make_function("d", "f", [], [], [helper.make_node("Abs", [], [])], [])
        yield helper.make_model(graph, producer_name="p", functions=[function]).SerializeToString()


OUTLINE = Harness(check=_check, refusals=(InvalidModel,), seeds=_models)
