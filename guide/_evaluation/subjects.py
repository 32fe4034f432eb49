"""How the user names a model to measure: `PATH` or `TARGET[@VERSION]`, then `,SETTING=VALUE`."""

import os
import re
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path

from guide._settings.model import Settings, TargetSettings
from targets.delegates import AUTO, DELEGATES
from targets.names import canonical_name

SERVING = "serving"

_SETTING = re.compile(r"(?:^|,)\s*(\w+)=([^,]*)$")
_SETTINGS = ("delegate", "precision", "num_threads")


@dataclass(frozen=True, kw_only=True)
class Subject:
    spelling: str
    """As the user wrote it."""
    path: Path | None = None
    target: str | None = None
    """With a path, the target whose settings apply."""
    version: str = SERVING
    settings: Mapping[str, str | int] = field(default_factory=dict)

    @property
    def target_name(self) -> str | None:
        return self.target and canonical_name(self.target)

    def settings_under(self, config: Settings) -> TargetSettings:
        """Raises ValueError."""
        return config.for_target(self.target_name).with_options(self.settings)


def parse_subject(spelling: str, data: Path) -> Subject:
    """Raises ValueError."""
    model, settings = _split_settings(spelling)
    if _is_path(model, data):
        return Subject(spelling=spelling, path=Path(model).expanduser(), settings=settings)
    if os.sep in model:
        raise ValueError(f"{model} does not exist.")
    target, _, version = model.partition("@")
    if not target:
        raise ValueError("name a target, or the path of a model.")
    return Subject(spelling=spelling, target=target, version=version or SERVING, settings=settings)


def parse_pair(spelling: str, against: str, data: Path) -> tuple[Subject, Subject]:
    """What `against` leaves out, it takes from the first. Raises ValueError."""
    first = parse_subject(spelling, data)
    model, settings = _split_settings(against)
    if model in (AUTO, *DELEGATES):
        model, settings = "", settings | {"delegate": model}
    if not model:
        return first, replace(first, spelling=against, settings={**first.settings, **settings})

    if model.startswith("@") or (first.target and model.isdecimal()):
        if first.target is None:
            raise ValueError(
                f"{spelling} was read as a path, which has no versions. "
                f"Say whose version that is, as in spam{model}."
            )
        version = model.removeprefix("@")
        return first, replace(first, spelling=against, version=version, settings=settings)

    # A file that would replace a target's model is measured under that target's settings.
    second = parse_subject(against, data)
    return (
        replace(first, target=first.target or second.target),
        replace(second, target=second.target or first.target),
    )


def _split_settings(spelling: str) -> tuple[str, dict[str, str | int]]:
    settings: dict[str, str | int] = {}
    while not os.path.exists(spelling) and (match := _SETTING.search(spelling)):
        key, value = match.groups()
        if key not in _SETTINGS:
            raise ValueError(f"{key} cannot be set here. Choose from: {', '.join(_SETTINGS)}.")
        settings[key] = int(value) if value.removeprefix("-").isdecimal() else value
        spelling = spelling[: match.start()]
    return spelling, settings


def _is_path(model: str, data: Path) -> bool:
    path = Path(model).expanduser()
    if not model or not os.path.exists(path):
        return False
    # In `guide eval spam spam/test.csv`, the first is the target and not the folder of data.
    return os.sep in model or model == "." or not data.resolve().is_relative_to(path.resolve())
