"""Which models stay in memory."""

import math
import time
from collections.abc import Iterable

from guide._lifecycle.target import Target


def follow_demand(targets: Iterable[Target]) -> float:
    """Unload idle models, and load those that are set to `preload`.

    Returns the soonest time at which another can have become idle.
    """
    now, soonest = time.monotonic(), math.inf
    for target in targets:
        runner, settings = target.serving, target.settings
        if runner and settings.preload and not runner.worker:
            runner.start_loading()
        elif runner and runner.worker and not settings.preload:
            idle_at = runner.last_used + settings.idle_unload_seconds
            if runner.is_unused and now >= idle_at:
                runner.unload()
            else:
                soonest = min(soonest, idle_at)
    return soonest


def fit_memory_budget(targets: Iterable[Target], budget_bytes: int) -> None:
    """Unload the least recently used. The latest stays, or it could never serve."""
    loaded = [
        (runner, target, runner.worker.resident_bytes())
        for target in targets
        for runner in target.runners
        if runner.worker
    ]
    loaded.sort(key=lambda entry: entry[0].last_used)
    excess = sum(size for _, _, size in loaded) - budget_bytes
    for runner, target, size in loaded[:-1]:
        if excess > 0 and runner.is_unused and not target.settings.preload:
            runner.unload()
            excess -= size
