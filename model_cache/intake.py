"""Copies a delivery out of everyone's reach, unpacks it, and checks that it is whole."""

import hashlib
import os
import re
import shutil
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from model_cache.archive import ZIP_MAGICS, unpack_zip
from model_cache.checksums import CHECKSUMS, format_sums, parse_sums, sums_in, verify_sums
from model_cache.chrome import MODEL_INFO, ModelInfo, read_model_info
from model_cache.delivery import DeliveredFile, Delivery, DeliveryLimits
from model_cache.errors import Incomplete, Refused, StillChanging
from model_cache.leftovers import is_document

CARD = "guide.toml"

_CRX_MAGIC = b"Cr24"
_LFS_POINTER = re.compile(rb"version https://git-lfs\S+\s.*?^size (\d+)", re.DOTALL | re.MULTILINE)


@dataclass(frozen=True)
class SnapshotInfo:
    """What a delivery turned out to hold."""

    digest: str
    model_info: ModelInfo
    signers: tuple[str, ...]
    """The names of the keys that signed all of it."""
    has_card: bool
    may_grow: bool
    """It is a bare folder, so nothing says that its last file has arrived."""


def take_in(delivery: Delivery, destination: Path, limits: DeliveryLimits) -> SnapshotInfo:
    """Put the model's files in the new folder `destination`. Its parent is scratch space."""
    if delivery.flaw:
        raise Refused(delivery.flaw)
    limits.check(files=len(delivery.files), size=sum(file.size for file in delivery.files))
    _copy(delivery, destination)
    is_sealed = not delivery.is_folder or (destination / CHECKSUMS).is_file()
    sums = _verified_sums(destination)

    signers: tuple[str, ...] = ()
    if archive := _lone_archive(destination, sums):
        is_sealed = True
        signers = _unpack_in_place(archive, limits)
        sums = _verified_sums(destination)

    try:
        info = read_model_info(destination)
        _require_listed_files(info, sums)
    except Incomplete as error:
        raise (Refused(f"the archive is not whole: {error}") if archive else error) from None
    return SnapshotInfo(digest_of(sums), info, signers, CARD in sums, may_grow=not is_sealed)


def digest_of(sums: Mapping[str, str]) -> str:
    """A model's identity. For a single file it is what `sha256sum` prints, whatever the name."""
    if len(sums) == 1:
        return next(iter(sums.values()))
    return hashlib.sha256(format_sums(sums)).hexdigest()


def _copy(delivery: Delivery, destination: Path) -> None:
    for file in delivery.files:
        path = destination / file.name
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            shutil.copyfile(file.path, path)
        except (FileNotFoundError, NotADirectoryError, IsADirectoryError):
            raise StillChanging from None
        except PermissionError:
            _require_readable(file)
            raise
    if not delivery.is_unchanged():
        raise StillChanging


def _require_readable(file: DeliveredFile) -> None:
    if not os.access(file.path, os.R_OK):
        raise Refused(f"{file.name} may not be read. Give this user read permission.") from None


def _verified_sums(folder: Path) -> dict[str, str]:
    """Hash the files. A checksum list has then done its job, and is no part of the model."""
    listing = folder / CHECKSUMS
    listed = {}
    if listing.is_file():
        listed = parse_sums(listing.read_bytes())
        listing.unlink()
    sums = sums_in(folder)
    for name in sums:
        refuse_lfs_pointer(folder / name, name)
    verify_sums(listed, sums)
    return sums


def _start_of(path: Path) -> bytes:
    with path.open("rb") as file:
        return file.read(1024)


def refuse_lfs_pointer(path: Path, name: str) -> None:
    if pointer := _LFS_POINTER.match(_start_of(path)):
        raise Refused(
            f"{name} is a Git LFS pointer ({path.stat().st_size} bytes), not the file of "
            f"{int(pointer[1]):,} bytes that it stands for. Run `git lfs pull` and copy it again."
        )


def _lone_archive(folder: Path, sums: Mapping[str, str]) -> Path | None:
    names = [name for name in sums if name != CARD and not is_document(name)]
    if len(names) != 1 or "/" in names[0]:
        return None
    path = folder / names[0]
    return path if _start_of(path).startswith((*ZIP_MAGICS, _CRX_MAGIC)) else None


def _unpack_in_place(archive: Path, limits: DeliveryLimits) -> tuple[str, ...]:
    """Replace the archive's folder with its members. Returns who signed them."""
    destination = archive.parent
    packed = destination.rename(destination.with_name("packed"))
    archive = packed / archive.name
    signers: tuple[str, ...] = ()
    if _start_of(archive).startswith(_CRX_MAGIC):
        from model_cache.crx import verify_crx  # cryptography is slow to import, and rarely needed.

        signers = verify_crx(archive)
    unpack_zip(archive, destination, limits)
    if (packed / CARD).is_file():
        (packed / CARD).replace(destination / CARD)
        return ()  # Nobody signed this file, and it can change the labels.
    return signers


def _require_listed_files(info: ModelInfo, sums: Mapping[str, str]) -> None:
    if missing := [name for name in info.additional_files if name not in sums]:
        raise Incomplete(f"waiting for {', '.join(missing)}, which {MODEL_INFO} lists.")
