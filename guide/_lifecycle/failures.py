"""What has gone wrong with a target's models, and when each is worth another try."""

from collections import defaultdict
from collections.abc import Callable, Set
from dataclasses import dataclass
from enum import Enum, auto

from guide._errors import (
    GuideError,
    ModelFileNotAvailable,
    ModelFileNotValid,
    Unknown,
    describe_fault,
)
from model_cache.errors import SnapshotLost, StillChanging

_CRASHES_TO_GIVE_WAY = 3
_CRASH_WINDOW_SECONDS = 600
_LONGEST_RETRY_SECONDS = 30


class Cause(Enum):
    """Decides what a caller is told."""

    INVALID = auto()
    UNAVAILABLE = auto()
    UNWANTED = auto()
    """The user has blocked it or rolled it back, so passing it over is no fault."""
    PENDING = auto()
    """It will pass by itself, so callers wait."""


@dataclass(frozen=True)
class Blocker:
    """Why a delivery or a version is passed over."""

    cause: Cause
    reason: str
    until: float | None = None
    """When to try again. With None, when the bytes change."""

    @property
    def error(self) -> type[GuideError]:
        return ModelFileNotValid if self.cause is Cause.INVALID else ModelFileNotAvailable

    def is_over(self, now: float) -> bool:
        return self.until is not None and now >= self.until


class Failures:
    def __init__(self, now: Callable[[], float]) -> None:
        self.failed: dict[str, Blocker] = {}
        """By digest."""
        self.crashing: set[str] = set()
        self._now = now
        self._crash_times: dict[str, list[float]] = defaultdict(list)
        self._retries = 0

    def blocker_for(self, error: Exception) -> Blocker:
        match error:
            case ModelFileNotValid():
                return Blocker(Cause.INVALID, error.message)
            case ModelFileNotAvailable():
                return Blocker(Cause.UNAVAILABLE, error.message)
            case SnapshotLost():
                reason = "its private copy is missing or damaged. Deliver it again."
                return Blocker(Cause.UNAVAILABLE, reason, self._next_try())
            case StillChanging():
                return Blocker(Cause.PENDING, "it is still being written.", self._next_try())
        trouble = error.message if isinstance(error, Unknown) else describe_fault(error)
        reason = f"it cannot be loaded just now ({trouble})."
        return Blocker(Cause.UNAVAILABLE, reason, self._next_try())

    def note_success(self) -> None:
        self._retries = 0

    def note_crash(self, digest: str) -> None:
        now = self._now()
        recent = [at for at in self._crash_times[digest] if now - at < _CRASH_WINDOW_SECONDS]
        self._crash_times[digest] = [*recent[-_CRASHES_TO_GIVE_WAY:], now]
        if len(recent) + 1 >= _CRASHES_TO_GIVE_WAY:
            self.crashing.add(digest)

    def forgive(self, digest: str) -> None:
        self.failed.pop(digest, None)
        self.crashing.discard(digest)
        self._crash_times.pop(digest, None)

    def expire(self, still_offered: Set[str]) -> None:
        for digest in (self.failed.keys() | self._crash_times.keys()) - still_offered:
            self.forgive(digest)
        now = self._now()
        self.failed = {key: value for key, value in self.failed.items() if not value.is_over(now)}

    def _next_try(self) -> float:
        delay = min(0.5 * 2.0 ** min(self._retries, 10), _LONGEST_RETRY_SECONDS)
        self._retries += 1
        return self._now() + delay
