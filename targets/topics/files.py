"""What lies beside a Topics model: its metadata, its override list, and perhaps a taxonomy."""

import gzip
import re
import zlib
from pathlib import Path

from google.protobuf.message import DecodeError

from targets.errors import InvalidModel
from targets.topics.protos.topics_pb2 import MetadataHolder, OverrideList, PageTopicsModelMetadata

OVERRIDE_LIST = "override_list.pb.gz"
_MAX_LIST_BYTES = 256 << 20
# A row of a Markdown, CSV or TSV table: an id, and then a name.
_TAXONOMY_ROW = re.compile(r'\|?\s*"?([0-9]{1,9})"?\s*([|,;\t])(.+)')


def read_metadata(folder: Path) -> PageTopicsModelMetadata:
    """Without any, the thresholds are those that Chrome's own models carry."""
    path = folder / "model-info.pb"
    try:
        held = MetadataHolder.FromString(path.read_bytes() if path.is_file() else b"")
        is_ours = re.split(b"[./]", held.model_metadata.type_url)[-1] == b"PageTopicsModelMetadata"
        return PageTopicsModelMetadata.FromString(held.model_metadata.value if is_ours else b"")
    except DecodeError:
        raise InvalidModel("The metadata in model-info.pb is damaged. Copy it again.") from None


def read_overrides(folder: Path) -> dict[bytes, list[int]]:
    """Topic ids by cleaned host."""
    path = folder / OVERRIDE_LIST
    if not path.is_file():
        return {}
    try:
        with gzip.open(path) as file:
            overrides = OverrideList.FromString(file.read(_MAX_LIST_BYTES))
    except (gzip.BadGzipFile, zlib.error, EOFError, DecodeError):
        raise InvalidModel(f"{OVERRIDE_LIST} is cut short or damaged. Copy it again.") from None
    return {entry.host: list(entry.topics.ids) for entry in overrides.entries}


def read_taxonomy(folder: Path, version: int) -> dict[int, str]:
    """Names by topic id. Among several files, the one whose name ends in `version` is taken."""
    paths = [p for p in sorted(folder.iterdir()) if "taxonomy" in p.name.lower() and p.is_file()]
    if not paths:
        return {}
    content = max(paths, key=lambda path: path.stem.endswith(str(version))).read_bytes()
    encoding = "utf-16" if content.startswith((b"\xff\xfe", b"\xfe\xff")) else "utf-8-sig"
    lines = content.decode(encoding, "replace").splitlines()
    rows = (_TAXONOMY_ROW.fullmatch(line.strip()) for line in lines)
    return {int(row[1]): name for row in rows if row and (name := _first_cell(row[3], row[2]))}


def _first_cell(cells: str, separator: str) -> str:
    cells = cells.strip()
    if cells.startswith('"'):
        return cells[1:].partition('"')[0]
    # A comma before a space is the name's own.
    return re.split(",(?! )" if separator == "," else re.escape(separator), cells)[0].strip()
