"""Which models stay in memory."""

import math
from collections.abc import Iterable

from guide._lifecycle.target import Target

_REST_SECONDS, _LATELY_SECONDS = 1, 5


def follow_demand(targets: Iterable[Target], now: float) -> float:
    """Unload idle models, and load those that are set to `preload`.

    Returns the soonest time at which another can have become idle.
    """
    soonest = math.inf
    for target in targets:
        model, settings = target.serving, target.settings
        if model and settings.preload and not model.worker:
            model.start_loading()
        elif model and model.worker and not settings.preload:
            idle_at = model.last_used + settings.idle_unload_seconds
            if model.is_unused and now >= idle_at:
                model.unload()
            else:
                soonest = min(soonest, idle_at)
    return soonest


def may_have_grown(targets: Iterable[Target], now: float) -> bool:
    """Workers grow only during calls."""
    since = now - _LATELY_SECONDS
    return any(m.callers or m.last_used > since for target in targets for m in target.models)


def fit_memory_budget(targets: Iterable[Target], budget_bytes: int, now: float) -> None:
    """Unload the least recently used.

    The latest stays, or it could never serve, and so do those set to `preload`. But allocators keep
    what a large call took, so even these are unloaded once they rest, if their growth is to blame.
    """
    loaded = [
        (model, target, model.worker.resident_bytes())
        for target in targets
        for model in target.models
        if model.worker
    ]
    loaded.sort(key=lambda entry: entry[0].last_used)
    excess = sum(size for _, _, size in loaded) - budget_bytes
    for model, target, size in loaded[:-1]:
        if excess > 0 and model.is_unused and not target.settings.preload:
            model.unload()
            excess -= size
    resting = [
        (size - model.bytes_at_load, model)
        for model, _, size in loaded
        if model.worker and model.is_unused and now - model.last_used >= _REST_SECONDS
    ]
    is_growth_to_blame = sum(growth for growth, _ in resting) >= excess
    for growth, model in sorted(resting, key=lambda entry: -entry[0]):
        if excess > 0 and (is_growth_to_blame or growth >= model.bytes_at_load):
            model.unload()
            excess -= growth
