"""Reads the config files. One that is broken is replaced by its last good text."""

import os
import re
from contextlib import suppress
from pathlib import Path

from guide._paths import Paths
from guide._settings.config_file import Config, parse_config
from guide._settings.flags import Flags
from guide._settings.layers import stack
from guide._settings.model import Settings
from guide._settings.toml_file import TomlError
from model_cache.durable import replacing
from model_cache.store import FORMAT

_HEADER_OR_SIGNATURE_RULE = re.compile(
    rb"""^[ \t]*(\[[\w."' -]+\]|require_signature[ \t]*=[ \t]*true)""", re.MULTILINE
)


class SettingsLoader:
    def __init__(self, paths: Paths, flags: Flags, *, remember: bool) -> None:
        """With `remember`, good files are copied, so that the fallback survives a restart."""
        roles = {"system": paths.system_config, "user": paths.config}
        self._copies = {
            path: paths.state / FORMAT / f"last-good-{role}-config.toml"
            for role, path in roles.items()
            if path is not None
        }
        self._last_good: dict[Path, bytes] = {}
        self._flags = flags
        self._remember = remember

    @property
    def files(self) -> list[Path]:
        return list(self._copies)

    def load(self) -> Settings:
        return stack([self._read(path) for path in self._copies], self._flags)

    def _read(self, path: Path) -> Config:
        content = b""
        try:
            if os.path.lexists(path):  # A link to nothing is a fault, and not an empty config.
                content = path.read_bytes()
            config = parse_config(path, content)
        except OSError as error:
            return self._fall_back(path, content, f"{path} cannot be read ({error.strerror}).")
        except TomlError as error:
            return self._fall_back(path, content, str(error))
        if self._remember and content != self._last_good_text(path):
            self._last_good[path] = content
            self._save_copy(self._copies[path], content)
        return config

    def _fall_back(self, path: Path, broken: bytes, fault: str) -> Config:
        try:
            config = parse_config(path, self._last_good_text(path) or _signature_rules(broken))
        except TomlError:
            config = Config()
        config.warnings = [f"{fault} Until it is mended, the last good settings apply."]
        return config

    def _last_good_text(self, path: Path) -> bytes:
        if path not in self._last_good:
            try:
                self._last_good[path] = self._copies[path].read_bytes()
            except OSError:
                self._last_good[path] = b""
        return self._last_good[path]

    @staticmethod
    def _save_copy(copy: Path, content: bytes) -> None:
        with suppress(OSError):  # On a full disk, the text in memory still does its job.
            copy.parent.mkdir(parents=True, exist_ok=True)
            with replacing(copy) as file:
                file.write(content)


def _signature_rules(broken: bytes) -> bytes:
    """With no good text to go back to, a typo elsewhere must still not let unsigned models in."""
    return b"\n".join(_HEADER_OR_SIGNATURE_RULE.findall(broken))
