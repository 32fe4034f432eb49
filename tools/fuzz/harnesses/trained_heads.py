"""The heads that `guide train --on` writes."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np

from targets import trained
from targets.errors import InvalidModel
from targets.trained.head import Head, read_head
from tools.fuzz.harness import Harness, require_plain


def _check_head(data: bytes, folder: Path) -> None:
    (path := folder / trained.HEAD).write_bytes(data)
    require_plain(trained.describe(path))
    head = read_head(path)
    with np.errstate(all="ignore"):  # A trial refuses scores that are not finite.
        assert len(head.scores(np.ones(head.weights.shape[1], np.float32))) == len(head.labels)


def _heads(folder: Path) -> Iterator[bytes]:
    weights, bias = np.eye(2, 3, dtype=np.float32), np.zeros(2, np.float32)
    yield Head(["ham", "spam"], weights, bias, False, files={"model.tflite": 1}).to_bytes()
    yield Head(["toxic"], weights[:1], bias[:1], True, 128).to_bytes()


HEAD = Harness(check=_check_head, refusals=(InvalidModel,), seeds=_heads)
