"""What the daemon remembers of each target across restarts: one small JSON file apiece.

Field names are stored, so fields may only be added, and with defaults.
"""

import hashlib
import json
import logging
from contextlib import suppress
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path

from pydantic import TypeAdapter

from guide._lifecycle.versions import Origin, Version
from guide._worker.opening import ExecutorInfo, RunOptions
from model_cache.durable import write_file
from model_cache.store import FORMAT

log = logging.getLogger(__name__)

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
        earlier = [e for e in self.history if e.version.digest != latest.version.digest]
        return replace(self, history=(latest, *earlier[: _HISTORY_LENGTH - 1]))

    def without(self, digest: str) -> "Record":
        """Forget a snapshot that is gone. A pin stays, since it is the user's word."""
        return replace(
            self,
            history=tuple(entry for entry in self.history if entry.version.digest != digest),
            read={key: version for key, version in self.read.items() if version.digest != digest},
        )


class Records:
    def __init__(self, state: Path) -> None:
        self._folder = state / FORMAT / "targets"
        self._unsaved: dict[str, Record] = {}
        self.failure: str | None = None
        """Why the latest changes are not on disk yet."""

    def load(self) -> list[Record]:
        adapter = TypeAdapter(Record)
        records = []
        for path in sorted(self._folder.glob("*.json")):
            try:
                records.append(adapter.validate_python(json.loads(path.read_bytes())))
            except ValueError:
                log.warning("%s is damaged, and was set aside.", path)
                path.replace(path.with_suffix(".damaged"))
        for draft in self._folder.glob(".*.tmp"):
            draft.unlink()
        return records

    def save(self, record: Record) -> None:
        self._unsaved[record.target] = record
        self.flush()

    def flush(self) -> None:
        """Write whatever a full disk has held back."""
        try:
            for target, record in list(self._unsaved.items()):
                write_file(self._path_of(target), json.dumps(asdict(record), indent=1).encode())
                del self._unsaved[target]
        except OSError as error:
            self.failure = f"Pins and history cannot be saved in {self._folder} ({error.strerror})."
        else:
            self.failure = None

    def forget(self, target: str) -> None:
        self._unsaved.pop(target, None)
        with suppress(OSError):
            self._path_of(target).unlink()

    def _path_of(self, target: str) -> Path:
        # A target's name may be too long, or too odd, for a file's.
        return self._folder / f"{hashlib.sha256(ascii(target).encode()).hexdigest()[:16]}.json"
