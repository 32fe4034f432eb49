"""The only code that changes a drop folder. It runs on the user's own command, one at a time."""

import errno
import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from model_cache.checksums import CHECKSUMS, format_sums, sums_in
from model_cache.delivery import Delivery, DeliveryLimits
from model_cache.drop_folder import DropFolder, best_first
from model_cache.durable import publish_folder
from model_cache.errors import Incomplete, Refused, StillChanging
from model_cache.intake import SnapshotInfo, take_in

_SCRATCH = ".guide-workshop-"


@contextmanager
def unpacked(
    delivery: Delivery, limits: DeliveryLimits, parent: Path | None = None
) -> Iterator[tuple[Path, SnapshotInfo]]:
    """The model's files in a temporary folder, checked as the daemon would check them."""
    with tempfile.TemporaryDirectory(prefix="guide-", dir=parent) as scratch:
        folder = Path(scratch, "model")
        try:
            snapshot = take_in(delivery, folder, limits)
        except Incomplete as error:
            raise Refused(f"it is not whole: {error}") from None
        except StillChanging:
            raise Refused("it is still being written. Try again when it is complete.") from None
        yield folder, snapshot


def deliver(
    drop: DropFolder,
    target: str,
    offered: Delivery,
    limits: DeliveryLimits,
    *,
    least_number: int = 1,
    in_use: Path | None = None,
) -> Path:
    """Copy a model in under the target's next number, and return where it now is.

    If the newest delivery, or the one `in_use`, is already this model, nothing changes.
    """
    with _scratch_in(drop) as scratch:
        present = [d for d in best_first(drop.scan(limits.max_files).get(target, [])) if d.files]
        identity = _identity_of(offered, limits, scratch)
        for delivery in present:
            if delivery is present[0] or delivery.path == in_use:
                with suppress(Refused):
                    if _identity_of(delivery, limits, scratch) == identity:
                        return delivery.path

        folders = (path for path in drop.entries().get(target, []) if path.is_dir())
        folder = next(folders, drop.root / target)
        _make_target_folder(folder, present)
        highest = max((delivery.number or 0 for delivery in present), default=0)
        draft = _sealed_copy(offered, scratch / "draft")
        return _publish(draft, folder, max(highest + 1, least_number))


def withdraw(drop: DropFolder, target: str) -> None:
    """Delete all of a target's deliveries, but not what links point to."""
    with _scratch_in(drop) as scratch:
        for path in drop.entries().get(target, []):
            if not path.is_symlink() and path.is_dir():
                path.chmod(0o700)  # Moving a read-only folder is not allowed.
            # Renamed first, so that no scan sees older versions outlast newer ones.
            path.rename(scratch / path.name)


@contextmanager
def _scratch_in(drop: DropFolder) -> Iterator[Path]:
    """A folder that scans ignore, on the drop folder's own disk."""
    drop.root.mkdir(parents=True, exist_ok=True)
    for abandoned in drop.root.glob(f"{_SCRATCH}*"):  # By a daemon that was killed.
        shutil.rmtree(abandoned, ignore_errors=True)
    with tempfile.TemporaryDirectory(prefix=_SCRATCH, dir=drop.root) as scratch:
        yield Path(scratch)


def _identity_of(delivery: Delivery, limits: DeliveryLimits, scratch: Path) -> object:
    with unpacked(delivery, limits, scratch) as (_, snapshot):
        return snapshot.digest, snapshot.signers


def _sealed_copy(source: Delivery, draft: Path) -> Path:
    """With checksums, the daemon knows at once that the folder is whole."""
    for file in source.files:
        if file.name != CHECKSUMS:
            (draft / file.name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(file.path, draft / file.name)
    (draft / CHECKSUMS).write_bytes(format_sums(sums_in(draft)))
    return draft


def _make_target_folder(folder: Path, present: list[Delivery]) -> None:
    if os.path.lexists(folder) and not folder.is_dir():
        raise Refused(f"the file {folder} is in the way. Move it, or choose another target name.")
    if folder.is_symlink() and any(delivery.path == folder for delivery in present):
        raise Refused(f"{folder} is a link to another model's own folder. Remove the link first.")
    folder.mkdir(exist_ok=True)


def _publish(draft: Path, folder: Path, number: int) -> Path:
    while True:
        try:
            publish_folder(draft, folder / str(number))
        except OSError as error:
            if error.errno not in (errno.EEXIST, errno.ENOTEMPTY, errno.ENOTDIR):
                raise
            number += 1  # Something that is no delivery has that name.
        else:
            return folder / str(number)
