"""The files beside Chrome's passage embedder, whose graph says nothing of its purpose."""

import re
from dataclasses import dataclass
from pathlib import Path

from targets.errors import IncompleteModel, InvalidModel
from targets.tflite.format.model_file import MODEL_INFO

_METADATA_TYPE = b"PassageEmbeddingsModelMetadata"
_USUAL_TOKENIZER = "sentencepiece.model"


@dataclass(frozen=True)
class PassageFiles:
    tokenizer: Path
    window: int
    dimensions: int
    """Zero if the metadata does not say."""


def find_passage_files(folder: Path) -> PassageFiles | None:
    """None for any other model."""
    path = folder / MODEL_INFO
    # Other models' loads are spared the import of protobuf.
    if not path.is_file() or _METADATA_TYPE not in (content := path.read_bytes()):
        return None

    from google.protobuf.message import DecodeError

    from targets.tflite.embedders.protos import passage_pb2

    try:
        info = passage_pb2.PassageModelInfo.FromString(content)
        if re.split(b"[./]", info.model_metadata.type_url)[-1] != _METADATA_TYPE:
            return None
        metadata = passage_pb2.PassageEmbeddingsModelMetadata.FromString(info.model_metadata.value)
    except DecodeError:
        raise InvalidModel(f"the metadata in {MODEL_INFO} is damaged. Copy it again.") from None

    # Chrome takes the one additional file, and has stored absolute paths.
    listed = [each.file_path.decode(errors="replace") for each in info.additional_files]
    name = re.split(r"[/\\]", listed[0])[-1] if len(listed) == 1 else _USUAL_TOKENIZER
    if not (folder / name).is_file():
        raise IncompleteModel(f"waiting for {name}.")
    return PassageFiles(folder / name, metadata.input_window_size, metadata.output_size)
