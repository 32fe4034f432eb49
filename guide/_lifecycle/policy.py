"""Which version serves. A pure function: what is known goes in, and the next step comes out.

The first good one of these serves:

1. the `model` setting;
2. a pin;
3. the user's deliveries, and then each system folder's: highest number first, unnumbered last;
4. the versions that served before, latest first;
5. the built-in model.

The last good version also stands in for the delivery that it came from, at that delivery's rank.
So copying over the model in use never sends callers to an older one.
"""

from collections.abc import Collection, Iterator, Mapping, Sequence, Set
from dataclasses import dataclass, field, replace

from guide._lifecycle.failures import Blocker, Cause
from guide._lifecycle.offers import Offer, Stage
from guide._lifecycle.versions import Origin, Version
from guide._settings.model import TargetSettings
from model_cache.drop_folder import best_first


@dataclass(frozen=True, kw_only=True)
class Situation:
    offers: Sequence[Offer] = ()
    settings: TargetSettings = field(default_factory=TargetSettings)
    history: Sequence[Version] = ()
    """Latest first."""
    pin: Version | None = None
    rolled_back: Set[str] = frozenset()
    failed: Mapping[str, Blocker] = field(default_factory=dict)
    """Why digests did not pass their trial."""
    crashing: Set[str] = frozenset()


@dataclass(frozen=True)
class Read:
    """Take a snapshot of this delivery."""

    offer: Offer


@dataclass(frozen=True)
class Serve:
    """Swap this version in, once it has passed a trial."""

    version: Version


@dataclass(frozen=True)
class Wait:
    """Change nothing: a delivery that may outrank the rest is about to settle."""


@dataclass(frozen=True)
class Decision:
    step: Read | Serve | Wait | None
    """None when there is nothing that could serve."""
    passed_over: Mapping[str, Blocker]
    """By source, best rank first: what would serve instead, if only it could."""


_CRASHING = Blocker(
    Cause.INVALID, "it keeps crashing its worker. Deliver another, or `guide pin` it to insist."
)


def decide(situation: Situation) -> Decision:
    passed_over: dict[str, Blocker] = {}
    last_resort = None
    for candidate in _by_rank(situation):
        verdict = _judge(candidate, situation)
        if not isinstance(verdict, Blocker):
            return Decision(verdict, passed_over)
        passed_over.setdefault(candidate.source, verdict)
        if verdict is _CRASHING and last_resort is None:
            last_resort = candidate.version if isinstance(candidate, Offer) else candidate
    # A model that crashes on some inputs is still better than none.
    return Decision(Serve(last_resort) if last_resort else None, passed_over)


def objection_to(version: Version, situation: Situation) -> Blocker | None:
    """Why a snapshot may not serve, wherever it ranks."""
    settings = situation.settings
    if blocked := next(filter(version.is_blocked_by, settings.blocked_versions), None):
        is_own = blocked == version.model_version != version.name
        which = f"its own version {blocked}" if is_own else f"version {version.name}"
        reason = f"{which} is blocked by the settings. `guide config` shows where."
        return Blocker(Cause.UNWANTED, reason)
    if distrust := _distrust(version, settings):
        return Blocker(Cause.INVALID, distrust)
    if version.digest in situation.rolled_back:
        reason = f"it was rolled back. Deliver another, or `guide pin` version {version.name}."
        return Blocker(Cause.UNWANTED, reason)
    return situation.failed.get(version.digest) or (
        _CRASHING if version.digest in situation.crashing else None
    )


def ranked(offers: Collection[Offer]) -> Iterator[Offer]:
    """Best first, with a flaw in those that tie."""
    for folder_rank in sorted({offer.folder_rank for offer in offers}):
        in_folder = {o.delivery.path: o for o in offers if o.folder_rank == folder_rank}
        for delivery in best_first(offer.delivery for offer in in_folder.values()):
            yield replace(in_folder[delivery.path], delivery=delivery)


def _by_rank(situation: Situation) -> Iterator[Offer | Version]:
    last_good = _last_good(situation)
    offers = list(ranked(situation.offers))

    def with_stand_in(*origins: Origin) -> Iterator[Offer | Version]:
        for offer in offers:
            if offer.origin in origins:
                yield offer
                if last_good and last_good.source == offer.source:
                    yield last_good

    yield from with_stand_in(Origin.SETTING)
    if situation.pin:
        yield situation.pin
    yield from with_stand_in(Origin.USER, Origin.SYSTEM)
    # An experiment that is no longer in the settings is over.
    yield from (version for version in situation.history if version.origin is not Origin.SETTING)
    yield from with_stand_in(Origin.BUILT_IN)


def _last_good(situation: Situation) -> Version | None:
    return next((v for v in situation.history if not objection_to(v, situation)), None)


def _judge(candidate: Offer | Version, situation: Situation) -> Read | Serve | Wait | Blocker:
    if isinstance(candidate, Version):
        return objection_to(candidate, situation) or Serve(candidate)
    if candidate.stage is Stage.SETTLING:
        return Wait()
    if candidate.stage is Stage.COPYING:
        return Blocker(Cause.PENDING, "it is still being written.")
    if candidate.delivery.flaw:
        return Blocker(Cause.INVALID, candidate.delivery.flaw)
    if candidate.blocker:
        return candidate.blocker
    if (version := candidate.version) is None:
        return Read(candidate)
    return objection_to(version, situation) or _missing_card(version, situation) or Serve(version)


def _missing_card(version: Version, situation: Situation) -> Blocker | None:
    """A paused copy looks finished, and without its guide.toml it may give the wrong labels."""
    if version.has_card or not version.may_grow or version.origin is Origin.SETTING:
        return None
    last_good = _last_good(situation)
    has_served = any(version.digest == earlier.digest for earlier in situation.history)
    if last_good and last_good.has_card and not has_served and _follows(version, last_good):
        return Blocker(
            Cause.UNAVAILABLE,
            f"waiting for guide.toml, which version {last_good.name} has. "
            "If this version needs none, add an empty one or a SHA256SUMS.",
        )
    return None


def _follows(version: Version, earlier: Version) -> bool:
    if version.number is None or earlier.number is None:
        return version.origin is earlier.origin
    return version.origin is earlier.origin and version.number >= earlier.number


def _distrust(version: Version, settings: TargetSettings) -> str | None:
    if version.origin is Origin.BUILT_IN:
        return None
    if not version.signers:
        unsigned = "it is not signed, and require_signature is on. Sign it with `guide model sign`."
        return unsigned if settings.require_signature else None
    if settings.trusted_publishers and not set(version.signers) & set(settings.trusted_publishers):
        return (
            f"it is signed by the key {version.signers[0]}, which is not in trusted_publishers. "
            "If you trust that key, add it."
        )
    return None
