"""What arrives around a model: CRX3, zip, checksums, Chrome's model info and the Topics lists."""

import gzip
import io
import zipfile
from collections.abc import Iterator
from pathlib import Path

from cryptography.hazmat.primitives.asymmetric import ec, rsa

from model_cache.checksums import CHECKSUMS, format_sums, sums_in
from model_cache.chrome import MODEL_INFO
from model_cache.crx import SigningKey, write_crx
from model_cache.delivery import DeliveryLimits, look_at
from model_cache.errors import Incomplete, Refused
from model_cache.intake import take_in
from model_cache.protos.chrome_pb2 import ModelInfo
from targets.errors import InvalidModel
from targets.tflite.embedders.passage_files import find_passage_files
from targets.topics.files import OVERRIDE_LIST, TopicsFiles
from targets.topics.pipeline import read_metadata, read_overrides, read_taxonomy
from targets.topics.protos.topics_pb2 import OverrideList
from tools.fuzz.harness import Harness, join_files, reference_files, split_files, write_files

_LIMITS = DeliveryLimits(max_bytes=1 << 20, max_files=20)
_KEY = ec.derive_private_key(1, ec.SECP256R1())
_INFO = ModelInfo(version=1, additional_files=[{"file_path": b"model"}]).SerializeToString()
_COMPRESSIONS = (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED, zipfile.ZIP_BZIP2, zipfile.ZIP_LZMA)


def _take_in(files: dict[str, bytes], folder: Path) -> Path:
    write_files(folder / "delivery", files)
    take_in(look_at(folder / "delivery", max_files=_LIMITS.max_files), folder / "model", _LIMITS)
    return folder / "model"


def _signed(zipped: bytes, key: SigningKey = _KEY) -> bytes:
    write_crx(io.BytesIO(zipped), key, output := io.BytesIO())
    return output.getvalue()


def _check_crx(data: bytes, folder: Path) -> None:
    """Anything but a CRX is signed first, or no changed zip would get past the signature."""
    _take_in({"model.crx3": data if data.startswith(b"Cr24") else _signed(data)}, folder)


def _archives(folder: Path) -> Iterator[bytes]:
    for compression in _COMPRESSIONS:
        with zipfile.ZipFile(zipped := io.BytesIO(), "w") as archive:
            for name, content in {"in/model": b"weights", f"in/{MODEL_INFO}": _INFO}.items():
                with archive.open(
                    _member(name, compression), "w", force_zip64=not compression
                ) as f:
                    f.write(content)
        yield zipped.getvalue()
    yield _signed(zipped.getvalue())
    yield _signed(zipped.getvalue(), rsa.generate_private_key(65537, 2048))


def _member(name: str, compression: int) -> zipfile.ZipInfo:
    member = zipfile.ZipInfo(name)
    member.compress_type = compression
    return member


def _check_companions(data: bytes, folder: Path) -> None:
    """Unpacked, since in an archive their CRCs would stop every mutation."""
    files = split_files(data, "model", MODEL_INFO, "taxonomy.md", OVERRIDE_LIST, CHECKSUMS)
    if OVERRIDE_LIST in files and not files[OVERRIDE_LIST].startswith(b"\x1f\x8b"):
        files[OVERRIDE_LIST] = gzip.compress(files[OVERRIDE_LIST])
    listed_by_chrome = {"VERSION.txt": b"", "sentencepiece.model": b"pieces"}
    model = _take_in(files | listed_by_chrome, folder)
    held = TopicsFiles(model)
    read_taxonomy(held, read_metadata(held).taxonomy_version)
    read_overrides(held)
    find_passage_files(model)


def _companions(folder: Path) -> Iterator[bytes]:
    overrides = OverrideList(entries=[{"host": b"a b", "topics": {"ids": [1]}}]).SerializeToString()
    write_files(folder / "summed", {"model": b"weights"})
    sums = format_sums(sums_in(folder / "summed"))
    yield join_files(b"weights", _INFO, b"| 1 | /Arts |", overrides, sums)
    yield join_files(b"weights", _INFO, '2,"/News"'.encode("utf-16"), gzip.compress(overrides))
    yield b"version https://git-lfs.github.com/spec/v1\nsize 12"
    for info in reference_files(f"topics/*/{MODEL_INFO}"):
        yield join_files(b"weights", info, b"", overrides)
    for info in reference_files(f"chrome/passage_embedder_partial/{MODEL_INFO}"):
        yield join_files(b"weights", info)


CRX = Harness(check=_check_crx, refusals=(Refused, Incomplete), seeds=_archives)
COMPANIONS = Harness(
    check=_check_companions, refusals=(Refused, Incomplete, InvalidModel), seeds=_companions
)
