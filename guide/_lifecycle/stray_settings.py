"""Settings for a target that does not exist. They may be early, or a kill switch that misses."""

import difflib
from collections.abc import Iterator, Set

from guide._settings.model import Settings
from targets.names import CHROMIUM_TARGETS, is_chromium_target


def stray_settings(settings: Settings, targets: Set[str]) -> Iterator[tuple[str, str]]:
    """For each name that is near a real one: that one, and what to tell the user."""
    for name in sorted(settings.targets.keys() - targets):
        short = name.removeprefix("optimization_target_")
        near = difflib.get_close_matches(short, targets, n=1)
        near = near or sorted(target for target in targets if short and short in target)[:1]
        if not near and not is_chromium_target(name):
            near = difflib.get_close_matches(short, CHROMIUM_TARGETS.values(), n=1, cutoff=0.85)
        for meant in near:
            fault = f"The settings name the target {name}, which does not exist."
            yield meant, f"{fault} Did you mean {meant}? `guide config` shows where."
