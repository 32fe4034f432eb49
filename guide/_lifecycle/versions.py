"""A version: a snapshot, as one delivery offered it. Records store it, so add defaults only."""

from dataclasses import dataclass
from enum import StrEnum

from guide._errors import ModelFileNotValid
from model_cache.chrome import MODEL_INFO, ModelInfo
from model_cache.delivery import Delivery
from model_cache.intake import SnapshotInfo
from targets.names import is_chromium_target, name_for_number

LEAST_TYPED_DIGITS = 6
"""Of a digest that the user gives to a command."""
UNREAD = "?"
"""The model's own version, in a record from before those were stored."""


class Origin(StrEnum):
    """Who offers a model."""

    SETTING = "setting"
    USER = "user"
    SYSTEM = "system"
    BUILT_IN = "built-in"


@dataclass(frozen=True, kw_only=True)
class Version:
    name: str
    digest: str
    source: str
    origin: Origin
    number: int | None = None
    signers: tuple[str, ...] = ()
    has_card: bool = False
    may_grow: bool = False
    expires_at: float | None = None
    model_version: str | None = UNREAD
    """From its model-info.pb, whatever number it was delivered under."""
    signed_for: str | None = None

    def goes_by(self, name: str, *, least_digits: int = 12) -> bool:
        """Whether `name` is this version's, or the start of its digest."""
        return name == self.name or (len(name) >= least_digits and self.digest.startswith(name))

    def is_blocked_by(self, name: str) -> bool:
        return self.goes_by(name) or name == self.model_version != UNREAD


def version_of(
    delivery: Delivery, snapshot: SnapshotInfo, origin: Origin, target: str | None
) -> Version:
    """Raises ModelFileNotValid."""
    info = snapshot.model_info
    if target and snapshot.signed_for not in (None, target):
        raise ModelFileNotValid(
            f"it is signed for the target {snapshot.signed_for}, and serves under no other name. "
            "Deliver it under that one."
        )
    # Under a name of their own, users may run any of Chrome's models.
    if target and is_chromium_target(target) and info.target_number is not None:
        meant = name_for_number(info.target_number)
        if meant != target:
            raise ModelFileNotValid(
                f"its {MODEL_INFO} is for the target {meant}. Deliver it under that name."
            )
    number = delivery.number if delivery.number is not None else info.version
    lifetime = info.lifetime_seconds
    return Version(
        name=snapshot.digest[:12] if number is None else str(number),
        digest=snapshot.digest,
        source=str(delivery.path),
        origin=origin,
        number=delivery.number,
        signers=snapshot.signers,
        has_card=snapshot.has_card,
        may_grow=snapshot.may_grow,
        expires_at=None if lifetime is None else delivery.changed_ns / 1e9 + lifetime,
        model_version=own_version(info),
        signed_for=snapshot.signed_for,
    )


def own_version(info: ModelInfo) -> str | None:
    return None if info.version is None else str(info.version)
