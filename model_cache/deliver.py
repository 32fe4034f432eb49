"""The only code that changes a drop folder. It runs on the user's own command."""

import errno
import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from model_cache.checksums import CHECKSUMS, format_sums, sums_in
from model_cache.delivery import Delivery, look_at
from model_cache.drop_folder import DropFolder
from model_cache.durable import publish_folder
from model_cache.errors import Incomplete, Refused, StillChanging
from model_cache.intake import Contents, take_in
from model_cache.limits import DeliveryLimits


@contextmanager
def unpacked(delivery: Delivery, limits: DeliveryLimits) -> Iterator[tuple[Path, Contents]]:
    """The model's files in a temporary folder, checked as the daemon would check them."""
    with tempfile.TemporaryDirectory(prefix="guide-") as scratch:
        folder = Path(scratch, "model")
        try:
            contents = take_in(delivery, folder, limits)
        except Incomplete as error:
            raise Refused(f"it is not whole: {error}") from None
        except StillChanging:
            raise Refused("it is still being written. Try again when it is complete.") from None
        yield folder, contents


def deliver(
    drop: DropFolder, target: str, source: Path, limits: DeliveryLimits, *, least_number: int = 1
) -> Path:
    """Copy `source` in under the target's next number, and return where it now is.

    If the target's newest delivery is already this model, that is returned and nothing changes.
    """
    offered = look_at(source, max_files=limits.max_files)
    with unpacked(offered, limits) as (_, contents):
        drop.root.mkdir(parents=True, exist_ok=True)
        present = [d for d in drop.scan(limits.max_files).get(target, []) if d.files]
        newest = max(present, key=lambda d: -1 if d.number is None else d.number, default=None)
        if newest and _holds(newest, contents, limits):
            return newest.path

    folders = (path for path in drop.entries().get(target, []) if path.is_dir())
    folder = next(folders, drop.root / target)
    # The dot hides the copy from scans until it is renamed.
    with tempfile.TemporaryDirectory(prefix=".adding-", dir=drop.root) as scratch:
        draft = _sealed_copy(offered, Path(scratch, "draft"))
        _make_target_folder(folder)
        highest = max((delivery.number or 0 for delivery in present), default=0)
        return _publish(draft, folder, max(highest + 1, least_number))


def withdraw(drop: DropFolder, target: str) -> bool:
    """Delete all of a target's deliveries, but not what links point to. False if it had none."""
    paths = drop.entries().get(target, [])
    with tempfile.TemporaryDirectory(prefix=".removing-", dir=drop.root) as hidden:
        for path in paths:
            # Renamed first, so that no scan sees older versions outlast newer ones.
            if not path.is_symlink() and path.is_dir():
                path.chmod(0o700)  # Moving a read-only folder is not allowed.
            path.rename(Path(hidden, path.name))
    return bool(paths)


def _holds(delivery: Delivery, wanted: Contents, limits: DeliveryLimits) -> bool:
    try:
        with unpacked(delivery, limits) as (_, contents):
            return (contents.digest, contents.signers) == (wanted.digest, wanted.signers)
    except Refused:
        return False


def _sealed_copy(source: Delivery, draft: Path) -> Path:
    """With checksums, the daemon knows at once that the folder is whole."""
    for file in source.files:
        if file.name != CHECKSUMS:
            (draft / file.name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(file.path, draft / file.name)
    (draft / CHECKSUMS).write_bytes(format_sums(sums_in(draft)))
    return draft


def _make_target_folder(folder: Path) -> None:
    if os.path.lexists(folder) and not folder.is_dir():
        raise Refused(f"the file {folder} is in the way. Give it an extension, or delete it.")
    folder.mkdir(exist_ok=True)


def _publish(draft: Path, folder: Path, number: int) -> Path:
    while True:
        try:
            publish_folder(draft, folder / str(number))
        except OSError as error:
            if error.errno not in (errno.EEXIST, errno.ENOTEMPTY, errno.ENOTDIR):
                raise
            number += 1  # Another `guide add` got there first.
        else:
            return folder / str(number)
