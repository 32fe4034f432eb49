"""Settings for a target that does not exist. They may be early, or a kill switch that misses."""

import difflib
from collections.abc import Iterator, Set

from guide._settings.model import Settings
from targets.names import CHROMIUM_TARGETS, is_chromium_target


def stray_settings(settings: Settings, targets: Set[str]) -> Iterator[tuple[str, str]]:
    """For each such name: the real one that is nearest, and what to tell the user."""
    for name in sorted(settings.targets.keys() - targets):
        fault = f"The settings name the target {name}, which does not exist."
        short = name.removeprefix("optimization_target_")
        near = difflib.get_close_matches(short, targets, n=1)
        near = near or sorted(target for target in targets if short and short in target)[:1]
        if not near and is_chromium_target(name):
            continue  # It is spelt rightly, and Chrome's own switches name many such.
        near = near or difflib.get_close_matches(short, CHROMIUM_TARGETS.values(), 1, cutoff=0.85)
        hint = f"Did you mean {near[0]}?" if near else "No target has a name like it."
        for nearest in near or difflib.get_close_matches(short, targets, n=1, cutoff=0):
            yield nearest, f"{fault} {hint} `guide config` shows where."
