"""A target's deliveries, each on its way from first sight to a snapshot."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from enum import Enum, auto

from guide._lifecycle.versions import Origin, Version
from model_cache.delivery import Delivery

# After this long, a delivery that is still being written no longer holds up lower ranks.
_HOLD_SECONDS = 3


class Stage(Enum):
    SETTLING = auto()
    COPYING = auto()
    SETTLED = auto()
    BLOCKED = auto()
    READ = auto()


class Cause(Enum):
    """Why something is passed over, which decides what a caller is told."""

    INVALID = auto()
    UNAVAILABLE = auto()
    PENDING = auto()
    """It will pass by itself, so callers wait."""


@dataclass(frozen=True)
class Blocker:
    cause: Cause
    reason: str
    until: float | None = None
    """When to try again, on the monotonic clock. With None, when the bytes change."""

    def is_over(self, now: float) -> bool:
        return self.until is not None and now >= self.until


@dataclass(frozen=True)
class Sighting:
    """A delivery as a scan found it."""

    delivery: Delivery
    origin: Origin
    label: str
    """How messages refer to it."""
    folder_rank: int = 0
    """Its drop folder's place in the order of precedence."""


@dataclass(frozen=True)
class Offer:
    sighting: Sighting
    stage: Stage
    version: Version | None = None
    blocker: Blocker | None = None
    first_change: float = 0
    last_change: float = 0

    @property
    def delivery(self) -> Delivery:
        return self.sighting.delivery

    @property
    def source(self) -> str:
        return str(self.delivery.path)

    @property
    def is_changing(self) -> bool:
        return self.stage in (Stage.SETTLING, Stage.COPYING)

    def read_as(self, version: Version) -> "Offer":
        return replace(self, stage=Stage.READ, version=version, blocker=None)

    def blocked_by(self, blocker: Blocker) -> "Offer":
        return replace(self, stage=Stage.BLOCKED, version=None, blocker=blocker)

    def to_be_read(self) -> "Offer":
        return replace(self, stage=Stage.SETTLED, version=None, blocker=None)


def observe(
    offers: Mapping[str, Offer],
    sightings: Sequence[Sighting],
    remembered: Mapping[str, Version],
    *,
    now: float,
    settle_seconds: float,
) -> dict[str, Offer]:
    """The offers after a scan, by source. `remembered` is what was read before, by fingerprint."""
    observed = {}
    for sighting in sightings:
        source, fingerprint = str(sighting.delivery.path), sighting.delivery.fingerprint
        before, known = offers.get(source), remembered.get(fingerprint)
        if before and before.delivery.fingerprint == fingerprint:
            offer = before
        elif known and (known.source, known.origin) == (source, sighting.origin):
            offer = Offer(sighting, Stage.READ, known)
        elif sighting.origin is Origin.BUILT_IN:
            offer = Offer(sighting, Stage.SETTLED)
        else:
            began = before.first_change if before and before.is_changing else now
            offer = Offer(sighting, Stage.SETTLING, first_change=began, last_change=now)
        observed[source] = _aged(offer, now, settle_seconds)
    return observed


def _aged(offer: Offer, now: float, settle_seconds: float) -> Offer:
    if not offer.is_changing:
        return offer
    if now - offer.last_change >= settle_seconds:
        return offer.to_be_read()
    if offer.last_change - offer.first_change >= _HOLD_SECONDS:
        return replace(offer, stage=Stage.COPYING)
    return offer
