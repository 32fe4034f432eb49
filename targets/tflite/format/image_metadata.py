"""The parts of TFLITE_METADATA that image classifiers use. Numbers are slots in its schema."""

import struct
from dataclasses import dataclass

from targets.flatbuffer import DamagedFlatbuffer, FlatbufferTable
from targets.tflite.format.metadata import metadata_root
from targets.tflite.format.model_file import ModelFile

_IMAGE = 2
_CHANNELS = {1: "rgb", 2: "grey"}
_NORMALISATION, _SCORE_CALIBRATION = 1, 2
_LABELS_FILE, _CALIBRATION_FILE = 2, 4


@dataclass(frozen=True)
class Calibration:
    transformation: int
    """0 for none, 1 for the logarithm, and 2 for the logit."""
    default_score: float
    file: str | None


@dataclass(frozen=True)
class ImageMetadata:
    """Of the first input and the first output."""

    channels: str | None
    mean: tuple[float, ...]
    std: tuple[float, ...]
    label_file: str | None
    calibration: Calibration | None


def image_metadata(model: ModelFile) -> ImageMetadata | None:
    """None unless the first input is said to be an image."""
    if not model.metadata.inputs:
        return None
    try:
        return read_image_metadata(memoryview(model.file.map()))
    except DamagedFlatbuffer:  # Run needs none of it.
        return None


def read_image_metadata(model: bytes | memoryview) -> ImageMetadata | None:
    """Raises DamagedFlatbuffer."""
    root = metadata_root(model)
    subgraphs = root.tables(3) if root else []
    inputs, outputs = (subgraphs[0].tables(slot) if subgraphs else [] for slot in (2, 3))
    content = inputs[0].table(3) if inputs and outputs else None
    if not content or content.number(0, "B") != _IMAGE:
        return None
    image, normalisation = content.table(1), _step(inputs[0], _NORMALISATION)
    calibration = None
    if step := _step(outputs[0], _SCORE_CALIBRATION):
        file = _file(outputs[0], _CALIBRATION_FILE)
        calibration = Calibration(step.number(0, "b"), step.real(1), file)
    return ImageMetadata(
        channels=_CHANNELS.get(image.number(0, "b")) if image else None,
        mean=_floats(normalisation, 0),
        std=_floats(normalisation, 1),
        label_file=_file(outputs[0], _LABELS_FILE),
        calibration=calibration,
    )


def _step(tensor: FlatbufferTable, kind: int) -> FlatbufferTable | None:
    return next((unit.table(1) for unit in tensor.tables(4) if unit.number(0, "B") == kind), None)


def _file(tensor: FlatbufferTable, kind: int) -> str | None:
    return next((file.text(0) for file in tensor.tables(6) if file.number(2, "b") == kind), None)


def _floats(table: FlatbufferTable | None, slot: int) -> tuple[float, ...]:
    data = table.blob(slot, item_size=4) if table else b""
    return struct.unpack(f"<{len(data) // 4}f", data)
