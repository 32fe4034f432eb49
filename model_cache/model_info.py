"""Chrome's `model-info.pb`."""

import re
from dataclasses import dataclass
from pathlib import Path

from model_cache.errors import Refused

MODEL_INFO = "model-info.pb"
_DEFAULT_LIFETIME_SECONDS = 30 * 24 * 3600


@dataclass(frozen=True)
class ModelInfo:
    target_number: int | None = None
    version: int | None = None
    additional_files: tuple[str, ...] = ()
    lifetime_seconds: int | None = None
    """How long after delivery Chrome would discard the model. None is never."""


def read_model_info(folder: Path) -> ModelInfo:
    """What the folder's `model-info.pb` says, which is nothing if it has none."""
    path = folder / MODEL_INFO
    if not path.is_file():
        return ModelInfo()

    from google.protobuf.message import DecodeError

    from model_cache.protos import chrome_pb2

    try:
        info = chrome_pb2.ModelInfo.FromString(path.read_bytes())
    except DecodeError:
        info = chrome_pb2.ModelInfo()
    if not (info.HasField("optimization_target") or info.HasField("version")):
        raise Refused(f"{MODEL_INFO} is cut short or damaged. Copy it again, or leave it out.")

    lifetime = info.valid_duration.seconds or _DEFAULT_LIFETIME_SECONDS
    return ModelInfo(
        target_number=info.optimization_target or None,
        version=info.version if info.HasField("version") else None,
        additional_files=tuple(_base_name(file.file_path) for file in info.additional_files),
        lifetime_seconds=None if info.keep_beyond_valid_duration else lifetime,
    )


def _base_name(path: bytes) -> str:
    # Up to version 127, Chrome stored the absolute path on whichever system it ran on.
    return re.split(r"[/\\]", path.decode(errors="replace"))[-1]
