"""From a settled delivery to a version."""

import asyncio
import time

from guide import _posix
from guide._lifecycle.context import Context
from guide._lifecycle.offers import Blocker, Cause, Offer, Sighting
from guide._lifecycle.versions import Version
from model_cache.checksums import CHECKSUMS
from model_cache.errors import Refused
from model_cache.intake import Contents
from model_cache.model_info import MODEL_INFO
from targets.names import is_chromium_target, name_for_number


async def read(context: Context, target: str, sighting: Sighting) -> Version:
    """Raises Refused, Incomplete, StillChanging or TryAgain."""
    with context.traced("Snapshot", target=target):
        contents = await context.snapshots.add(sighting.delivery, context.settings.limits.delivery)
        return version_of(target, sighting, contents)


async def holes_in(offer: Offer, rest_seconds: float) -> Blocker | None:
    """A preallocated file can load and answer wrongly. But compression makes holes too."""
    files, until = offer.delivery.files, offer.last_change + rest_seconds
    if time.monotonic() >= until or any(file.name == CHECKSUMS for file in files):
        return None
    sparse = (file.name for file in files if _posix.has_holes(file.path))
    if name := await asyncio.to_thread(next, sparse, ""):
        reason = f"waiting for {name}, which has unwritten holes, to rest for {rest_seconds:g} s."
        return Blocker(Cause.PENDING, reason, until)
    return None


def version_of(target: str | None, sighting: Sighting, contents: Contents) -> Version:
    delivery, info = sighting.delivery, contents.info
    # Under a name of their own, users may run any of Chrome's models.
    if target and is_chromium_target(target) and info.target_number is not None:
        meant = name_for_number(info.target_number)
        if meant != target:
            raise Refused(
                f"its {MODEL_INFO} is for the target {meant}. Deliver it under that name."
            )
    number = delivery.number if delivery.number is not None else info.version
    lifetime = info.lifetime_seconds
    return Version(
        name=contents.digest[:12] if number is None else str(number),
        digest=contents.digest,
        source=str(delivery.path),
        origin=sighting.origin,
        number=delivery.number,
        signers=contents.signers,
        has_card=contents.has_card,
        may_grow=contents.may_grow,
        expires_at=None if lifetime is None else delivery.changed_ns / 1e9 + lifetime,
    )
