"""Drop folders as the daemon follows them. One that is away keeps what it last held."""

import json
import os
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from guide._lifecycle.versions import Origin
from model_cache.delivery import Delivery
from model_cache.drop_folder import DropFolder
from model_cache.durable import write_file
from model_cache.store import FORMAT
from model_cache.watch import FolderWatch


@dataclass
class WatchedFolder:
    drop: DropFolder
    origin: Origin
    watch: FolderWatch
    deliveries: dict[str, list[Delivery]] = field(default_factory=dict)
    """By target. After a restart while the folder is away, only the names are known."""
    identity: list[int] | None = None
    absence: str | None = None
    """Why the folder counts as away."""
    links: list[Path] = field(default_factory=list)

    def refresh(self, max_files: int) -> None:
        self.watch.renew()
        try:
            status = os.stat(self.drop.root)
            deliveries = self.drop.scan(max_files)
            self.links = list(filter(Path.is_symlink, self.drop.root.iterdir()))
        except OSError as error:
            # Most system folders never exist.
            is_missed = self.origin is Origin.USER or self.deliveries
            self.absence = error.strerror if is_missed else None
            return
        identity = [status.st_dev, status.st_ino]
        if self.deliveries and not deliveries and identity != self.identity:
            self.absence = "an empty folder stands in its place"  # As under a lost mount.
        else:
            self.deliveries, self.identity, self.absence = deliveries, identity, None

    def label(self, delivery: Delivery) -> str:
        is_users = self.origin is Origin.USER
        return str(delivery.path.relative_to(self.drop.root) if is_users else delivery.path)


class FolderMemory:
    """Which targets each folder held, so that one that is away at a restart removes nothing."""

    def __init__(self, state: Path) -> None:
        self._path = state / FORMAT / "drop-folders.json"
        self._saved: object = {}

    def restore(self, folders: list[WatchedFolder]) -> None:
        with suppress(OSError, ValueError, KeyError, TypeError):
            saved = self._saved = json.loads(self._path.read_bytes())
            for folder in folders:
                if (root := str(folder.drop.root)) in saved:
                    folder.identity = saved[root]["identity"]
                    folder.deliveries = {name: [] for name in saved[root]["targets"]}

    def save(self, folders: list[WatchedFolder]) -> None:
        held = {
            str(folder.drop.root): {
                "identity": folder.identity,
                "targets": sorted(folder.deliveries),
            }
            for folder in folders
            if folder.deliveries
        }
        if held != self._saved:
            with suppress(OSError):  # On a full disk, the next scan tries again.
                write_file(self._path, json.dumps(held).encode())
                self._saved = held
