"""What an ONNX file holds and which other files it names, read without a runtime."""

import os
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from google.protobuf.message import DecodeError, Message

from targets.errors import IncompleteModel, InvalidModel
from targets.runtimes.onnx.protos.onnx_pb2 import (
    ModelProto,
    NodeProto,
    TensorProto,
    ValueProto,
)

# By ONNX's number for each.
ELEMENT_TYPES = (
    *("undefined", "float32", "uint8", "int8", "uint16", "int16", "int32", "int64", "string"),
    *("bool", "float16", "float64", "uint32", "uint64", "complex64", "complex128", "bfloat16"),
)
_LOCATION = b"location"
_MOST_DIGITS = 20


def describe_file(path: Path) -> dict[str, object]:
    model = _parse(path.read_bytes())
    weights = {weight.name for weight in model.graph.weights}
    operators = Counter(
        _text(part.operator) for part in _parts(model) if isinstance(part, NodeProto)
    )
    return {
        "kind": "ONNX",
        "inputs": [_describe(value) for value in model.graph.inputs if value.name not in weights],
        "outputs": [_describe(value) for value in model.graph.outputs],
        "operators": dict(operators.most_common()),
        "operator_sets": {_text(s.domain) or "ai.onnx": s.version for s in model.operator_sets},
        "external_data": sorted(_external_files(model)),
    }


def check_external_data(path: Path) -> list[Path]:
    """The other files that hold weights. They must be whole, and in the model's folder or below.

    Otherwise a model could hand any of the user's files to its caller, or change after its trial.
    """
    content = path.read_bytes()
    if _LOCATION not in content:
        return []
    folder, files = path.parent.resolve(), _external_files(_parse(content))
    for location, needed in files.items():
        is_plain = "\0" not in location and not os.path.isabs(location)
        if not is_plain or not (folder / location).resolve().is_relative_to(folder):
            raise InvalidModel(
                f"its weights are in {location!r}, outside the model's folder. "
                "Export it again with the weights beside the model."
            )
        if not os.path.isfile(folder / location):
            raise IncompleteModel(
                f"waiting for {location[:200]!r}, which holds the weights of {path.name}. "
                "Deliver both in one folder."
            )
        if (size := (folder / location).stat().st_size) < needed:
            raise InvalidModel(
                f"{location!r} is cut short: it has {size} of {needed} bytes. Copy it again."
            )
    return [folder / location for location in files]


def _parse(content: bytes) -> ModelProto:
    with suppress(DecodeError):
        # A cut between two fields leaves a sound protobuf.
        if (model := ModelProto.FromString(content)).HasField("graph"):
            return model
    raise damaged()


def damaged() -> InvalidModel:
    return InvalidModel("it is cut short or damaged. Copy or export it again.")


def _external_files(model: ModelProto) -> dict[str, int]:
    """The size that each must have at least."""
    sizes: dict[str, int] = {}
    for tensor in (part for part in _parts(model) if isinstance(part, TensorProto)):
        entries = [(entry.key, entry.value) for entry in tensor.external_data]
        end = sum(_byte_count(value) for key, value in entries if key in (b"offset", b"length"))
        for location in (os.fsdecode(value) for key, value in entries if key == _LOCATION):
            sizes[location] = max(end, sizes.get(location, 0))
    return sizes


def _byte_count(field: bytes) -> int:
    if len(field) > _MOST_DIGITS:
        raise damaged()
    return int(field) if field.isdigit() else 0


def _parts(message: Message) -> Iterator[Message]:
    """The message and all that it holds, however deep in branches, loops and functions."""
    yield message
    if isinstance(message, TensorProto):  # Listing its fields would copy its data.
        return
    for field, value in message.ListFields():
        if field.message_type:
            for part in [value] if isinstance(value, Message) else value:
                yield from _parts(part)


def _describe(value: ValueProto) -> dict[str, object]:
    tensor = value.type.tensor
    is_known = 0 < tensor.element < len(ELEMENT_TYPES)
    shape = [size.size if size.HasField("size") else -1 for size in tensor.shape.dimensions]
    return {
        "name": _text(value.name),
        "dtype": ELEMENT_TYPES[tensor.element] if is_known else "other",
        "shape": shape if tensor.HasField("shape") else None,
    }


def _text(field: bytes) -> str:
    return field.decode(errors="replace")
