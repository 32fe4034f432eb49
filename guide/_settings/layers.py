"""Stacks the sources of settings. Later wins: built-in, defaults, targets, features, flags."""

from collections.abc import Sequence
from typing import Any

from guide._settings.chrome_flags import Switch, feature_assignments, override_assignments
from guide._settings.config_file import Config
from guide._settings.flags import Flags
from guide._settings.model import (
    Assignment,
    DaemonSettings,
    HttpSettings,
    Limits,
    Settings,
    TargetSettings,
)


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
    defaults = TargetSettings(**values_of("defaults"))
    targets = {
        section.removeprefix("targets."): TargetSettings(**values_of(section, "defaults"))
        for section in sections
    }
    if any(t.require_signature and not t.trusted_publishers for t in (defaults, *targets.values())):
        warnings.append("require_signature accepts anyone's key until trusted_publishers is set.")
    return Settings(
        daemon=DaemonSettings(**values_of("daemon")),
        http=HttpSettings(**values_of("http")),
        limits=Limits(**values_of("limits")),
        defaults=defaults,
        targets=targets,
        sources=sources,
        warnings=tuple(warnings),
    )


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
