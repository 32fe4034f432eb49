"""What the daemon remembers of a target across restarts.

Field names are stored, so fields may only be added, and with defaults.
"""

from collections.abc import Callable
from dataclasses import dataclass, field, replace

from guide._lifecycle.versions import Origin, Version
from guide._worker.opening import ExecutorInfo, RunOptions

_HISTORY_LENGTH = 20


@dataclass(frozen=True, kw_only=True)
class HistoryEntry:
    """A version that passed its trial and served."""

    version: Version
    profile: ExecutorInfo
    options: RunOptions
    since: float


@dataclass(frozen=True, kw_only=True)
class Record:
    target: str
    history: tuple[HistoryEntry, ...] = ()
    """Latest first, each digest once."""
    pin: Version | None = None
    rolled_back: tuple[str, ...] = ()
    read: dict[str, Version] = field(default_factory=dict)
    """By the delivery's fingerprint, so that an unchanged one is never hashed again."""

    def served(self, digest: str) -> HistoryEntry | None:
        return next((entry for entry in self.history if entry.version.digest == digest), None)

    def good_history(self) -> list[HistoryEntry]:
        """Without what was rolled back, or served only by the `model` setting."""
        kept = (entry for entry in self.history if entry.version.digest not in self.rolled_back)
        return [entry for entry in kept if entry.version.origin is not Origin.SETTING]

    def after_serving(self, latest: HistoryEntry) -> "Record":
        if latest.version.origin is Origin.BUILT_IN:
            return self
        earlier = [e for e in self.history if e.version.digest != latest.version.digest]
        return replace(self, history=(latest, *earlier[: _HISTORY_LENGTH - 1]))

    def versions(self) -> list[Version]:
        served = [entry.version for entry in self.history]
        return [version for version in (self.pin, *served, *self.read.values()) if version]

    def with_versions(self, change: Callable[[Version], Version]) -> "Record":
        return replace(
            self,
            history=tuple(replace(entry, version=change(entry.version)) for entry in self.history),
            pin=self.pin and change(self.pin),
            read={key: change(version) for key, version in self.read.items()},
        )
