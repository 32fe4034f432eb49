"""Run: turns the socket's tensors into arrays, and back."""

import json
from collections.abc import Sequence
from typing import Any

from guide._errors import answer_too_long
from guide._tensors import decode_array, encode_array, encoded_length
from guide._worker.answers import LoadedModel, require_finite
from targets.errors import InvalidInput
from targets.tensors import Tensor

Encoded = dict[str, Any]


def answer(
    model: LoadedModel, calls: Sequence[list[Encoded]], *, signature: str | None, max_bytes: int
) -> list[bytes]:
    """Each item is the inputs of one call."""
    results = (model.capabilities["run"](_decode(inputs), signature) for inputs in calls)
    return [_encode_all(outputs, max_bytes) for outputs in results]


def probe(model: LoadedModel) -> None:
    if (inputs := model.executor.probe_inputs()) is not None:
        require_finite(output.array for output in model.capabilities["run"](inputs, None))


def _decode(inputs: list[Encoded]) -> list[Tensor]:
    tensors = []
    for position, given in enumerate(inputs):
        try:
            tensors.append(Tensor(decode_array(given), given["name"], given["lod"]))
        except ValueError as error:
            raise InvalidInput(f"Input {(given['name'] or str(position))[:100]} {error}") from None
    return tensors


def _encode_all(outputs: list[Tensor], max_bytes: int) -> bytes:
    """Encoding takes several times the outputs' memory, so what cannot be sent is refused first."""
    if sum(encoded_length(output.array) for output in outputs) > max_bytes:
        raise answer_too_long(max_bytes)
    return json.dumps([_encode(output) for output in outputs]).encode()


def _encode(tensor: Tensor) -> Encoded:
    lod = {"lod": [list(map(int, level)) for level in tensor.lod]} if tensor.lod else {}
    return {"name": tensor.name} | encode_array(tensor.array) | lod
