"""What is known about a model. These are stored in the records: add fields with defaults only."""

from dataclasses import dataclass
from enum import StrEnum

from guide import _posix
from guide._settings.model import TargetSettings


class Origin(StrEnum):
    """Who offers a model."""

    SETTING = "setting"
    USER = "user"
    SYSTEM = "system"
    BUILT_IN = "built-in"


@dataclass(frozen=True, kw_only=True)
class Version:
    """A snapshot, as one delivery offered it."""

    name: str
    digest: str
    source: str
    origin: Origin
    number: int | None = None
    signers: tuple[str, ...] = ()
    has_card: bool = False
    may_grow: bool = False
    expires_at: float | None = None

    def goes_by(self, name: str, *, least_digits: int = 12) -> bool:
        """Whether `name` is this version's, or the start of its digest."""
        return name == self.name or (len(name) >= least_digits and self.digest.startswith(name))


@dataclass(frozen=True, kw_only=True)
class RunOptions:
    """The settings that it takes a new worker to change."""

    num_threads: int | None = None
    delegate: str = "auto"
    delegate_library: str | None = None
    delegate_options: tuple[tuple[str, str], ...] = ()
    weight_cache: bool | None = None
    precision: str = "exact"

    @classmethod
    def from_settings(cls, settings: TargetSettings) -> "RunOptions":
        wanted = settings.num_threads
        return cls(
            num_threads=min(wanted, _posix.usable_cpus()) if wanted > 0 else None,
            delegate=settings.delegate,
            delegate_library=settings.delegate_library,
            delegate_options=tuple(
                (key, str(value).lower() if isinstance(value, bool) else str(value))
                for key, value in settings.delegate_options.items()
            ),
            weight_cache=settings.weight_cache,
            precision=settings.precision,
        )


@dataclass(frozen=True, kw_only=True)
class ExecutorInfo:
    """What a worker said of its model."""

    executor: str
    tasks: tuple[str, ...]
    num_threads: int | None = None
    delegate: str | None = None
    notes: tuple[str, ...] = ()


@dataclass(frozen=True, kw_only=True)
class HistoryEntry:
    """A version that passed its trial and served."""

    version: Version
    profile: ExecutorInfo
    options: RunOptions
    since: float
