"""Image files, and the settings that say how to prepare one."""

import json
from pathlib import Path

from targets.checkpoint.files import IMAGE_SETTINGS, Settings
from targets.checkpoint.images.processor import read_processor
from targets.errors import InvalidInput, InvalidModel
from targets.images.decoding import decode
from tools.fuzz.harness import Harness, write_files
from tools.tiny_vision import PROCESSORS, encoded, picture


def _check_processor(data: bytes, folder: Path) -> None:
    write_files(folder, {IMAGE_SETTINGS: data})
    read_processor(folder, Settings())


FILE = Harness(
    check=lambda data, folder: decode(data),
    refusals=(InvalidInput,),
    seeds=lambda folder: [
        encoded(picture(6, 4), kind) for kind in ("PNG", "JPEG", "WEBP", "GIF", "BMP")
    ],
)
PROCESSOR = Harness(
    check=_check_processor,
    refusals=(InvalidModel,),
    seeds=lambda folder: [json.dumps(each).encode() for each in PROCESSORS.values()],
    is_json=True,
)
