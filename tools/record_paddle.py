"""Records what paddlepaddle computes for small programs, so that the tests need no Paddle.

    python -m tools.record_paddle             # rewrites the recording
    python -m tools.record_paddle MODEL...    # compares us with it on image models' .pdmodel files

Both need paddlepaddle 2.6.
"""

import sys
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import paddle
from numpy.typing import NDArray
from paddle import nn, static
from paddle.vision import models

from guide.paddle import LightPredictor
from targets.paddle.formats.reading import read_program
from tools.paddle_cases import CASES, RECORDING, Case, Stored

Arrays = list[NDArray[Any]]

_FREE_SIZES = (2, 3, 96, 160)


def main() -> None:
    if sys.argv[1:]:
        for path in sys.argv[1:]:
            compare(Path(path))
        return
    recording: dict[str, Any] = {}
    with tempfile.TemporaryDirectory() as folder:
        prefix = Path(folder, "model")
        for name, network, shape in _networks():
            recording |= _record(name, prefix, _save_network(prefix, network, shape), None)
        paddle.enable_static()
        for name, case in CASES.items():
            recording |= _record(name, prefix, _save_case(prefix, case), case.lod)
    np.savez_compressed(RECORDING, **recording)
    print(f"Wrote {RECORDING.name} with paddlepaddle {paddle.__version__}")


def compare(path: Path) -> None:
    predictor = LightPredictor(path)
    declared = read_program(path).variables[predictor.get_input_names()[0]].shape or ()
    shape = [size if size > 0 else free for size, free in zip(declared, _FREE_SIZES, strict=True)]
    image = np.random.default_rng(0).uniform(-1, 1, shape).astype(np.float32)
    predictor.get_input(0).from_numpy(image)
    predictor.run()
    for offset, expected in enumerate(_run(path.with_suffix(""), [image], None)):
        error = np.abs(predictor.get_output(offset).numpy() - expected).max()
        print(
            f"{path} output {offset}: off by {error:.1e}, of at most {np.abs(expected).max():.1e}"
        )


def _record(name: str, prefix: Path, inputs: Arrays, lod: list[int] | None) -> dict[str, Any]:
    program = paddle.base.core.ProgramDesc(prefix.with_suffix(".pdmodel").read_bytes())
    block = program.block(0)
    for index in range(block.op_size()):
        block.op(index).remove_attr("op_callstack")  # It holds the recording machine's paths.
    weights = prefix.with_suffix(".pdiparams")
    entries = {
        "program": np.frombuffer(program.serialize_to_string(), np.uint8),
        "weights": np.frombuffer(weights.read_bytes() if weights.exists() else b"", np.uint8),
        **{f"input_{offset}": array for offset, array in enumerate(inputs)},
        **{f"output_{offset}": array for offset, array in enumerate(_run(prefix, inputs, lod))},
    }
    weights.unlink(missing_ok=True)
    return {f"{name}/{key}": array for key, array in entries.items()}


def _run(prefix: Path, inputs: Arrays, lod: list[int] | None) -> Arrays:
    """By Paddle's plain executor, with no optimisation passes."""
    was_dynamic = paddle.in_dynamic_mode()
    paddle.enable_static()
    with static.scope_guard(static.Scope()):
        executor = static.Executor(paddle.CPUPlace())
        program, feeds, fetches = static.load_inference_model(str(prefix), executor)
        tensors = [paddle.base.core.LoDTensor() for _ in inputs]
        for tensor, array in zip(tensors, inputs, strict=True):
            tensor.set(array, paddle.CPUPlace())
            tensor.set_lod([lod] if lod else [])
        feed = dict(zip(feeds, tensors, strict=True))
        outputs = list(map(np.array, executor.run(program, feed, fetches, return_numpy=False)))
    if was_dynamic:
        paddle.disable_static()
    return outputs


def _save_case(prefix: Path, case: Case) -> Arrays:
    program, scope = static.Program(), static.Scope()
    block = program.global_block()
    feeds, arrays = [], []

    def declare(name: str, given: NDArray[Any] | Stored) -> Any:
        if isinstance(given, Stored):
            scope.var(name).get_tensor().set(given.array, paddle.CPUPlace())
            shape, dtype = given.array.shape, given.array.dtype
            return block.create_var(name=name, shape=shape, dtype=dtype, persistable=True)
        shape = (-1, *given.shape[1:]) if case.lod else given.shape
        feeds.append(static.data(name, shape, given.dtype, lod_level=int(bool(case.lod))))
        arrays.append(given)
        return feeds[-1]

    with static.program_guard(program), static.scope_guard(scope):
        inputs = {
            slot: [declare(f"{slot}_{n}", item) for n, item in enumerate(_listed(given))]
            for slot, given in case.inputs.items()
        }
        outputs = {
            slot: [block.create_var(name=f"{slot}_out_{n}", dtype="float32") for n in range(count)]
            for slot, count in (case.outputs | dict.fromkeys(case.side_outputs, 1)).items()
        }
        block.append_op(type=case.operator, inputs=inputs, outputs=outputs, attrs=case.attributes)
        fetches = [variable for slot in case.outputs for variable in outputs[slot]]
        executor = static.Executor(paddle.CPUPlace())
        static.save_inference_model(str(prefix), feeds, fetches, executor, clip_extra=False)
    return arrays


def _listed(given: Any) -> list[Any]:
    return given if isinstance(given, list) else [given]


def _save_network(prefix: Path, network: Any, shape: Sequence[int]) -> Arrays:
    """Weights take few values, so that the recording compresses."""
    random = np.random.default_rng(0)
    for name, weight in network.state_dict().items():
        values = random.integers(-2, 3, weight.shape) / np.sqrt(2 * np.prod(weight.shape[1:]))
        if len(weight.shape) == 1:
            values = values / 8 + name.endswith(("_variance", "weight"))
        weight.set_value(values.astype(np.float32))
    network.eval()
    paddle.jit.save(network, str(prefix), [static.InputSpec([None, shape[1], *shape[2:]])])
    return [(random.integers(-4, 5, shape) / 4).astype(np.float32)]


class _Recogniser(nn.Layer):  # type: ignore[misc]
    """The outline of PaddleOCR's CRNN: an image's columns, read in both directions."""

    def __init__(self, recurrent: Any) -> None:
        super().__init__()
        self.columns = nn.Conv2D(3, 6, (8, 2), stride=(8, 2))
        self.recurrent = recurrent(6, 5, num_layers=2, direction="bidirect")
        self.characters = nn.Linear(10, 7)

    def forward(self, image: Any) -> Any:
        states, _ = self.recurrent(self.columns(image).squeeze(2).transpose([0, 2, 1]))
        prior = paddle.assign(np.linspace(0, 1, 7, dtype=np.float32))
        return nn.functional.softmax(self.characters(states) + prior)


def _networks() -> Iterator[tuple[str, Any, tuple[int, ...]]]:
    image = (2, 3, 40, 33)
    yield "mobilenet_v1", models.MobileNetV1(scale=0.125, num_classes=5), image
    yield "mobilenet_v2", models.MobileNetV2(scale=0.05, num_classes=5), image
    yield "mobilenet_v3", models.MobileNetV3Small(scale=0.1, num_classes=5), image
    shortcut = nn.Sequential(nn.Conv2D(8, 16, 1, stride=2), nn.BatchNorm2D(16))
    resnet = nn.Sequential(
        *(nn.Conv2D(3, 8, 7, 2, 3), nn.BatchNorm2D(8), nn.ReLU(), nn.MaxPool2D(3, 2, 1)),
        models.resnet.BasicBlock(8, 8),
        models.resnet.BottleneckBlock(8, 4, stride=2, downsample=shortcut),
        *(nn.AdaptiveAvgPool2D(1), nn.Flatten(), nn.Linear(16, 5)),
    )
    yield "resnet", resnet, image
    yield "crnn_lstm", _Recogniser(nn.LSTM), (2, 3, 8, 14)
    yield "crnn_gru", _Recogniser(nn.GRU), (2, 3, 8, 14)


if __name__ == "__main__":
    main()
