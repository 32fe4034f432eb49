"""What a user can tell the daemon to do about a target: add, remove, roll back and pin."""

import asyncio
import logging
import threading
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import TypeVar

from guide._errors import (
    EmptyOrInvalidInput,
    GuideError,
    ModelFileNotAvailable,
    ModelFileNotValid,
    Unknown,
)
from guide._lifecycle import status
from guide._lifecycle.compatibility import lost_calls
from guide._lifecycle.manager import Manager
from guide._lifecycle.policy import decide, objection_to
from guide._lifecycle.records import Record
from guide._lifecycle.target import Target
from guide._lifecycle.versions import LEAST_TYPED_DIGITS, Version
from guide._local.opening import deliver_best
from guide._worker.subprocesses import in_subprocess
from model_cache.deliver import withdraw
from model_cache.errors import SnapshotLost, StillChanging
from model_cache.leftovers import is_leftover
from targets.names import canonical_name

log = logging.getLogger(__name__)

Result = TypeVar("Result")

_changing_drop_folder = threading.Lock()


async def add(
    manager: Manager, spelling: str, source: Path, least_number: int
) -> tuple[Target, list[str]]:
    """The target once the model serves, and what the user should know."""
    name = canonical_name(spelling)
    if not name or "/" in name or not name.isprintable() or is_leftover(name):
        raise EmptyOrInvalidInput(
            f"{spelling!r} cannot name a target. Use letters, digits and underscores."
        )
    if not source.exists():
        raise ModelFileNotAvailable(f"{source} does not exist. Give a model's file or folder.")
    drop, settings = manager.scanner.users_folder, manager.context.settings
    earlier = manager.targets.get(name)
    before = earlier.predecessor() if earlier else None
    in_use = Path(earlier.serving.version.source) if earlier and earlier.serving else None
    path, warnings = await _change_drop_folder(
        lambda: in_subprocess(deliver_best)(drop, name, source, settings, least_number, in_use)
    )

    await manager.scanner.scan_now()
    target = await manager.find(name)
    target.note_added(str(path))
    await target.until_decided()
    offer, model = target.offers.get(str(path)), target.serving
    if not (offer and offer.version and model and model.version.digest == offer.version.digest):
        raise status.why_not_serving(target, str(path))
    if before and (lost := lost_calls(before, model.info)):
        warnings.append(
            f"Version {model.version.name} cannot {lost} as the model before it did, so those "
            f"calls now fail. If that was not meant, run `guide rollback {name}`."
        )
    return target, warnings


async def remove(manager: Manager, spelling: str) -> Target | None:
    """Returns the target if something besides the user's drop folder still provides it."""
    target = await manager.find(spelling)
    await _change_drop_folder(lambda: withdraw(manager.scanner.users_folder, target.name))
    await manager.scanner.scan_now()
    if manager.targets.get(target.name) is target:
        manager.remove(target)
    await manager.scanner.scan_now()
    if successor := manager.targets.get(target.name):
        await successor.until_decided()
    await manager.fit_budgets()
    return successor


async def roll_back(manager: Manager, spelling: str) -> Target:
    target = await manager.find(spelling)
    await target.until_decided()
    if target.serving is None:
        raise status.error_for(target)
    before, version = target.record, target.serving.version
    pin = None if before.pin and before.pin.digest == version.digest else before.pin
    rolled_back = (*before.rolled_back, version.digest)
    nothing_else = ModelFileNotAvailable(
        f"{target.name} has no other good version, so {version.name} goes on serving. "
        f"To stop it altogether, run `guide remove {target.name}`."
    )
    if decide(replace(target.situation, pin=pin, rolled_back=set(rolled_back))).step is None:
        raise nothing_else

    await _amend_and_wait(target, replace(before, pin=pin, rolled_back=rolled_back))
    if target.serving is None:  # The others turned out to be no good.
        await _undo(target, before)
        raise nothing_else
    log.info("%s: version %s was rolled back", target.name, version.name)
    return target


async def pin(manager: Manager, spelling: str, wanted: str | None) -> Target:
    target = await manager.find(spelling)
    await target.until_decided()
    version = await _version_named(manager, target, wanted)
    unblocked = replace(target.situation, rolled_back=set(), failed={}, crashing=set())
    if objection := objection_to(version, unblocked):
        raise ModelFileNotAvailable(f"{target.name} cannot be pinned: {objection.reason}")

    before = target.record
    rolled_back = tuple(digest for digest in before.rolled_back if digest != version.digest)
    target.failures.forgive(version.digest)
    await _amend_and_wait(target, replace(before, pin=version, rolled_back=rolled_back))
    if failure := target.failures.failed.get(version.digest):
        await _undo(target, before)
        raise ModelFileNotValid(f"Version {version.name} cannot be pinned: {failure.reason}")
    return target


async def unpin(manager: Manager, spelling: str) -> Target:
    target = await manager.find(spelling)
    await _amend_and_wait(target, replace(target.record, pin=None))
    return target


async def _amend_and_wait(target: Target, record: Record) -> None:
    target.amend(record)
    target.reconsider()
    await target.until_decided()


async def _undo(target: Target, before: Record) -> None:
    """Put the user's choices back. The rest of the record may have moved on meanwhile."""
    restored = replace(target.record, pin=before.pin, rolled_back=before.rolled_back)
    await _amend_and_wait(target, restored)


async def _change_drop_folder(change: Callable[[], Result]) -> Result:
    def one_at_a_time() -> Result:
        with _changing_drop_folder:
            return change()

    try:
        return await asyncio.to_thread(one_at_a_time)
    except OSError as error:
        place = error.filename or "the drop folder"
        raise Unknown(f"Cannot change {place} ({error.strerror}). Mend that and retry.") from None


async def _version_named(manager: Manager, target: Target, wanted: str | None) -> Version:
    """The version to pin, with a snapshot that will outlive the cache."""
    if wanted is None:
        if target.serving is None:
            raise status.error_for(target)
        return target.serving.version

    if target.serving and target.serving.version.name == wanted:
        return target.serving.version

    snapshots = manager.context.snapshots
    numbered = [o for o in target.offers.values() if o.delivery.number is not None]
    try:
        for offer in numbered:
            if str(offer.delivery.number) == wanted:  # If it was outranked, it was never read.
                version = await target.snapshot(offer)
                await snapshots.keep(version.digest)
                return version
        for version in target.known_versions():
            if version.goes_by(wanted, least_digits=LEAST_TYPED_DIGITS):
                await snapshots.keep(version.digest)
                return version
    except (GuideError, StillChanging, SnapshotLost) as error:
        reason = target.failures.blocker_for(error).reason
        raise ModelFileNotValid(f"Version {wanted} cannot be pinned: {reason}") from None

    names = [str(offer.delivery.number) for offer in numbered]
    names += [version.name for version in target.known_versions()]
    raise ModelFileNotAvailable(
        f"{target.name} has no version {wanted}. Choose from: {', '.join(dict.fromkeys(names))}."
    )
