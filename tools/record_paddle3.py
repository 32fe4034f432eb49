"""Records what Paddle 3 computes for small JSON programs, so that the tests need no Paddle.

python -m tools.record_paddle3    # needs paddlepaddle 3
"""

import json
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
import paddle
from paddle import nn
from paddle.nn import functional as F  # noqa: N812

from tools.paddle_cases import JSON_RECORDING

_IMAGE = (2, 4, 8, 10)


class _Network(nn.Layer):  # type: ignore[misc]
    def __init__(self, compute: Callable[..., Any], *layers: Any) -> None:
        super().__init__()
        self.compute, self.layers = compute, nn.LayerList(layers)

    def forward(self, x: Any) -> Any:
        return self.compute(x, *self.layers)


def _attention(x: Any, conv: Any, norm: Any, qkv: Any, drop: Any, out: Any) -> Any:
    """The outline of PP-OCR's recogniser: attention over an image's columns."""
    image = F.avg_pool2d(F.swish(conv(x)), [8, 2])
    columns = image.flatten(2).transpose([0, 2, 1])
    heads = qkv(norm(columns)).reshape([0, -1, 3, 2, 3]).transpose([2, 0, 3, 1, 4])
    scores = drop(F.softmax((heads[0] * 3**-0.5).matmul(heads[1].transpose([0, 1, 3, 2]))))
    mixed = scores.matmul(heads[2]).transpose([0, 2, 1, 3]).reshape([0, -1, 6]) + columns
    again = mixed.reshape([0, 1, paddle.shape(image)[3], 6]).transpose([0, 3, 1, 2])
    both = paddle.concat([paddle.assign(image), again], axis=1)
    return F.softmax(out(both.squeeze(2).transpose([0, 2, 1])), axis=2)


def _activations(x: Any, prelu: Any) -> Any:
    plain = (F.relu, F.relu6, F.sigmoid, F.tanh, F.silu, F.gelu, F.hardswish, F.hardsigmoid, prelu)
    others = (paddle.exp, paddle.square, paddle.floor, paddle.erf)
    positive = x.abs() + 0.5
    return [
        *(each(x * 4) for each in plain),
        *(each(x) for each in others),
        *(F.gelu(x, True), F.leaky_relu(x, 0.3), positive.log(), positive.sqrt()),
    ]


def _arithmetic(x: Any) -> Any:
    y = x.mean(axis=[2, 3], keepdim=True).abs() + 1
    return [
        *(x - y, x / y, paddle.maximum(x, y - 1), paddle.minimum(x, y - 1), paddle.pow(y, x)),
        *(paddle.add_n([x, x * y]), x.clip(-0.3, 0.6), x.clip(min=0.1), x.pow(3)),
        *(
            paddle.scale(x, 2, 3, bias_after_scale=False),
            x.sum(1),
            x.max([0, -1]),
            x.min(),
            x.mean(),
        ),
        *((x + x.mean(1, keepdim=True)).argmax(2), paddle.bmm(x[0], x[1].transpose([0, 2, 1]))),
        paddle.matmul(x, x, transpose_x=True),
        F.dropout(x, 0.25, training=False, mode="downscale_in_infer"),
    ]


def _shapes(x: Any) -> Any:
    width = paddle.shape(x)[3]
    return [
        *(*paddle.split(x, [1, -1, 2], axis=1), paddle.split(x, 2, axis=2)[1], x.unsqueeze([0, 2])),
        *(paddle.stack([x, x * 2], axis=-1), x[:, 1:3, -1], x[:, :, :, : width - 3]),
        *((x * 3).astype("int32"), paddle.full_like(x, 1.5), paddle.full([width, 2], 7, "int64")),
        x + paddle.assign(np.linspace(0, 1, 8, dtype=np.float32).reshape(8, 1)),
        paddle.maximum(x, paddle.full([1], -np.inf)),
    ]


def _images(x: Any, up: Any, each_up: Any, norm: Any) -> Any:
    return [
        *(up(x), each_up(x), norm(x), F.channel_shuffle(x, 2), F.adaptive_avg_pool2d(x, [3, 4])),
        *(F.max_pool2d(x, 3, 2, 1, ceil_mode=True), F.adaptive_max_pool2d(x, 2)),
        *(F.pad(x, [1, 2, 0, 1], mode="reflect"), F.interpolate(x, scale_factor=2)),
        F.interpolate(x, scale_factor=1.3),
        F.interpolate(x, scale_factor=1.3, mode="bilinear"),
        F.interpolate(x, size=[5, 13], mode="bilinear", align_corners=True),
        F.interpolate(x[:, :, :3, :4], size=paddle.shape(x)[2:], mode="bilinear"),
    ]


def _sequences(x: Any, table: Any, lstm: Any, gru: Any) -> Any:
    rows = table((x[:, 0, 0].abs() * 4).astype("int64"))
    return [lstm(rows)[0], gru(rows)[0]]


def _networks() -> Iterator[tuple[str, Any]]:
    layers = nn.Conv2D(4, 6, 3, padding=1), nn.LayerNorm(6), nn.Linear(6, 18), nn.Dropout(0.1)
    yield "attention", _Network(_attention, *layers, nn.Linear(12, 7))
    yield "activations", _Network(_activations, nn.PReLU(4))
    yield "arithmetic", _Network(_arithmetic)
    yield "shapes", _Network(_shapes)
    ups = nn.Conv2DTranspose(4, 2, 3, 2, 1), nn.Conv2DTranspose(4, 4, 2, 2, groups=4)
    yield "images", _Network(_images, *ups, nn.BatchNorm2D(4))
    recurrent = nn.LSTM(3, 5, num_layers=2, direction="bidirect"), nn.GRU(3, 4)
    yield "sequences", _Network(_sequences, nn.Embedding(5, 3, padding_idx=2), *recurrent)


def _record(network: Any, prefix: Path) -> dict[str, Any]:
    random = np.random.default_rng(0)
    for name, weight in network.state_dict().items():
        values = random.integers(-4, 5, weight.shape) / 8 + name.endswith("_variance")
        weight.set_value(values.astype(np.float32))
    network.eval()
    spec = paddle.static.InputSpec([None, *_IMAGE[1:3], None], name="x")
    paddle.jit.save(paddle.jit.to_static(network, [spec], full_graph=True), str(prefix))
    image = (random.integers(-16, 17, _IMAGE) / 16).astype(np.float32)
    outputs = paddle.jit.load(str(prefix))(paddle.to_tensor(image))
    outputs = outputs if isinstance(outputs, list | tuple) else [outputs]
    program = json.dumps(json.loads(prefix.with_suffix(".json").read_bytes())).encode()
    weights = prefix.with_suffix(".pdiparams")
    return {
        "program": np.frombuffer(program, np.uint8),
        "weights": np.frombuffer(weights.read_bytes() if weights.exists() else b"", np.uint8),
        "input_0": image,
        **{f"output_{offset}": output.numpy() for offset, output in enumerate(outputs)},
    }


def main() -> None:
    recording: dict[str, Any] = {}
    with tempfile.TemporaryDirectory() as folder:
        for name, network in _networks():
            entries = _record(network, Path(folder, name))
            recording |= {f"{name}/{key}": array for key, array in entries.items()}
    np.savez_compressed(JSON_RECORDING, **recording)
    print(f"Wrote {JSON_RECORDING.name} with paddlepaddle {paddle.__version__}")


if __name__ == "__main__":
    main()
