"""A delivery's whole trial, with no daemon and no lasting effect."""

import asyncio
from pathlib import Path

from guide._errors import ModelFileNotValid, Unknown
from guide._lifecycle.offers import Sighting
from guide._lifecycle.policy import Situation, objection_to
from guide._lifecycle.reading import version_of
from guide._lifecycle.versions import ExecutorInfo, Origin, RunOptions, Version
from guide._settings.model import Settings
from guide._worker.loading import LoadOrder, TryAgain, try_out
from model_cache.deliver import unpacked
from model_cache.delivery import look_at
from model_cache.drop_folder import deliveries_at
from model_cache.errors import Incomplete, Refused
from targets.names import canonical_name


def rehearse(path: Path, spelling: str | None, settings: Settings) -> tuple[Version, ExecutorInfo]:
    target = spelling and canonical_name(spelling)
    own_settings = settings.for_target(target) if target else settings.defaults
    limits = settings.limits.delivery
    # In a folder of numbered versions, the highest is the one that the daemon would try.
    numbered = [d for d in deliveries_at(path, limits.max_files) if d.number is not None]
    whole = look_at(path, max_files=limits.max_files)
    delivery = max(numbered, key=lambda each: each.number or 0, default=whole)
    try:
        with unpacked(delivery, limits) as (folder, contents):
            version = version_of(target, Sighting(delivery, Origin.USER, str(path)), contents)
            if objection := objection_to(version, Situation(settings=own_settings)):
                raise Refused(objection.reason)
            order = LoadOrder(
                folder=folder,
                prepared_folder=None,  # Tuning never decides whether a model is accepted.
                options=RunOptions.from_settings(own_settings),
                is_trial=True,
                timeout=settings.daemon.load_timeout_seconds,
            )
            return version, asyncio.run(try_out(order))
    except (Refused, Incomplete) as error:
        raise ModelFileNotValid(f"{path} would be refused: {error}") from None
    except TryAgain as error:
        raise Unknown(f"{path} cannot be loaded just now ({error}). Try again.") from None
