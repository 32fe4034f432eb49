"""Run's message and reply. Apart from the other calls, since only this one needs numpy."""

from collections.abc import Mapping, Sequence

import numpy as np
from numpy.typing import ArrayLike

from guide._client.calls import Call, Parameters
from guide._errors import EmptyOrInvalidInput
from guide._results import RunResult
from guide._tensors import decode_array, encode_array
from guide._varlink.names import PUBLIC

Inputs = Mapping[str, ArrayLike] | Sequence[ArrayLike] | np.ndarray
Offsets = Mapping[str, Sequence[Sequence[int]]] | Mapping[int, Sequence[Sequence[int]]]


def run(
    target: str, inputs: Inputs, signature: str | None, lod: Offsets | None, timeout_ms: int | None
) -> Call[RunResult]:
    arrays = [inputs] if isinstance(inputs, np.ndarray) else inputs
    tensors: dict[object, Parameters] = {}
    for key, array in arrays.items() if isinstance(arrays, Mapping) else enumerate(arrays):
        tensors[key] = encode_array(array) | ({"name": key} if isinstance(key, str) else {})
    for key, levels in (lod or {}).items():
        if key not in tensors:
            raise EmptyOrInvalidInput(f"lod has the key {key!r}, but inputs has {list(tensors)}.")
        tensors[key]["lod"] = [list(map(int, level)) for level in levels]
    parameters = {
        "target": target,
        "inputs": list(tensors.values()),
        "signature": signature,
        "timeout_ms": timeout_ms,
    }
    return Call(f"{PUBLIC}.Run", parameters, _read)


def _read(reply: Parameters) -> RunResult:
    outputs = {tensor.get("name") or str(i): tensor for i, tensor in enumerate(reply["outputs"])}
    return RunResult(
        version=reply["version"],
        digest=reply["digest"],
        outputs={name: decode_array(tensor).copy() for name, tensor in outputs.items()},
        lod={name: tensor["lod"] for name, tensor in outputs.items() if "lod" in tensor},
    )
