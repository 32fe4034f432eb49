"""What Hugging Face's cache holds of a repository, for when the hub cannot be asked.

The cache has only the files that somebody once wanted. Without the repository's own list, an
embedder that lacks its modules would look like a whole model, and give other vectors.
"""

import json
import re
from collections.abc import Collection
from contextlib import suppress
from pathlib import Path

import huggingface_hub as hub
from huggingface_hub.file_download import repo_folder_name

from model_cache.durable import write_file
from targets.families import essential_files

COMMIT = re.compile(r"[0-9a-f]{40}")

_DEFAULT_REVISION = "main"
_LISTINGS = ".guide"
_TREES = "trees"  # Where newer versions of the library keep the lists of whole downloads.


class CachedRepository:
    def __init__(self, repository: str) -> None:
        name = repo_folder_name(repo_id=repository, repo_type="model")
        self._folder = Path(hub.constants.HF_HUB_CACHE, name)

    def snapshot(self, commit: str) -> Path:
        return self._folder / "snapshots" / commit

    def commit_of(self, revision: str | None) -> str | None:
        """None unless the cache has some of its files."""
        commits = [path.name for path in self._folder.glob("snapshots/*")]
        with suppress(OSError, ValueError):
            revision = self._reference(revision).read_text().strip()
        if revision is None and not (self._folder / "refs").exists():
            # A download by commit leaves no reference. A lone one is all that can be meant.
            return commits[0] if len(commits) == 1 else None
        return revision if revision in commits else None

    def listing(self, commit: str) -> set[str]:
        """The repository's files, cached or not. Empty if that is not known."""
        for kept_in in (_LISTINGS, _TREES):
            with suppress(OSError, ValueError, KeyError, TypeError):
                listed = json.loads((self._folder / kept_in / f"{commit}.json").read_bytes())
                return set(map(str, listed["files"]))
        return set()

    def likely_files(self, commit: str) -> set[str]:
        """Those that are here, and the essential ones unless they are known not to exist."""
        snapshot, absent = self.snapshot(commit), self._folder / ".no_exist" / commit
        here = {path.relative_to(snapshot).as_posix() for path in snapshot.rglob("*")}
        return here | {name for name in essential_files(snapshot) if not (absent / name).exists()}

    def note_listing(self, commit: str, names: Collection[str]) -> None:
        _keep(self._folder / _LISTINGS / f"{commit}.json", json.dumps({"files": sorted(names)}))

    def note_commit(self, revision: str | None, commit: str) -> None:
        if revision != commit:
            _keep(self._reference(revision), commit)

    def _reference(self, revision: str | None) -> Path:
        return self._folder / "refs" / (revision or _DEFAULT_REVISION)


def _keep(path: Path, text: str) -> None:
    with suppress(OSError):  # A shared cache may be read-only.
        write_file(path, text.encode())
