"""Reads the config files, and stacks the sources of settings.

A file that is broken is replaced by its last good text. Later sources win: built-in, defaults,
targets, features, flags.
"""

import os
import re
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from guide._paths import Paths
from guide._settings import Flags
from guide._settings.chrome_flags import Switch, feature_assignments, override_assignments
from guide._settings.config_file import Config
from guide._settings.model import SECTIONS, Assignment, Settings, TargetSettings
from guide._settings.toml_file import TomlError
from model_cache.durable import write_file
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

    def load(self, *, is_being_written: bool = False) -> Settings:
        """Editors empty a file first, so one that `is_being_written` does not count as empty."""
        configs = [self._read(path, is_being_written) for path in self._copies]
        if self._remember:
            self.store_last_good()
        return stack(configs, self._flags)

    def _read(self, path: Path, is_being_written: bool) -> Config:
        content = b""
        try:
            content = _text_of(path)
            if is_being_written and not content:
                content = self._last_good_text(path)
            config = Config(path, content)
        except OSError as error:
            return self._fall_back(path, content, f"{path} cannot be read ({error.strerror}).")
        except TomlError as error:
            return self._fall_back(path, content, str(error))
        if self._remember:
            self._last_good[path] = content
        return config

    def store_last_good(self) -> None:
        """Write each copy that is not what it should be."""
        for path, content in self._last_good.items():
            copy = self._copies[path]
            with suppress(OSError):  # On a full disk, the text in memory still does its job.
                if _copy_at(copy) != content and copy.parent.parent.is_dir():
                    write_file(copy, content)

    def _fall_back(self, path: Path, broken: bytes, fault: str) -> Config:
        try:
            config = Config(path, self._last_good_text(path) or _signature_rules(broken))
        except TomlError:
            config = Config(path)
        config.warnings = [f"{fault} Until it is mended, the last good settings apply."]
        return config

    def _last_good_text(self, path: Path) -> bytes:
        if path not in self._last_good and (copy := _copy_at(self._copies[path])):
            self._last_good[path] = copy
        return self._last_good.get(path, b"")


def _text_of(path: Path) -> bytes:
    try:
        return path.read_bytes()
    except (FileNotFoundError, NotADirectoryError):
        if os.path.islink(path):  # A link to nothing is a fault, and not an empty config.
            raise
        return b""


def _copy_at(path: Path) -> bytes:
    try:
        return path.read_bytes()
    except OSError:
        return b""


def _signature_rules(broken: bytes) -> bytes:
    """With no good text to go back to, a typo elsewhere must still not let unsigned models in."""
    return b"\n".join(_HEADER_OR_SIGNATURE_RULE.findall(broken))


def stack(configs: Sequence[Config], flags: Flags) -> Settings:
    """`configs` are the system's and then the user's."""
    warnings = [warning for config in configs for warning in config.warnings]
    written = [assignment for config in configs for assignment in config.assignments]
    written.sort(key=lambda assignment: assignment.section.startswith("targets."))

    enabled = [switch for config in configs for switch in config.enable_features]
    enabled += [Switch(value, "--enable-features") for value in flags.enable_features]
    disabled = [switch for config in configs for switch in config.disable_features]
    disabled += [Switch(value, "--disable-features") for value in flags.disable_features]
    overrides = [Switch(v, "--optimization-guide-model-override") for v in flags.model_overrides]
    switched = [
        *feature_assignments(enabled, disabled, warnings.append),
        *override_assignments(overrides, warnings.append),
    ]

    sources: dict[tuple[str, str], str] = {}

    def values_of(section: str, *inherited: str) -> dict[str, Any]:
        winners = _winners([section, *inherited], written, switched)
        sources.update({(section, key): winner.source for key, winner in winners.items()})
        return {key: winner.value for key, winner in winners.items()}

    sections = {a.section for a in (*written, *switched) if a.section.startswith("targets.")}
    plain: dict[str, Any] = {name: kind(**values_of(name)) for name, kind in SECTIONS.items()}
    targets = {
        section.removeprefix("targets."): TargetSettings(**values_of(section, "defaults"))
        for section in sections
    }
    every_target = (plain["defaults"], *targets.values())
    if any(each.require_signature and not each.trusted_publishers for each in every_target):
        warnings.append("require_signature accepts anyone's key until trusted_publishers is set.")
    return Settings(**plain, targets=targets, sources=sources, warnings=tuple(warnings))


def _winners(
    sections: Sequence[str], written: Sequence[Assignment], switched: Sequence[Assignment]
) -> dict[str, Assignment]:
    winners = {given.key: given for given in written if given.section in sections}
    for given in switched:
        if given.section in sections:
            winners[given.key] = _on_top_of(winners.get(given.key), given)
    return winners


def _on_top_of(earlier: Assignment | None, later: Assignment) -> Assignment:
    """The kill switch adds to the blocked versions. Replacing them would unblock some."""
    if earlier and isinstance(earlier.value, list) and isinstance(later.value, list):
        sources = f"{earlier.source} and {later.source}"
        return Assignment(later.section, later.key, earlier.value + later.value, sources)
    return later
