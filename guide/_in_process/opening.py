"""From a path to the model in it that the daemon would serve."""

import os
from collections.abc import Iterator, Mapping
from pathlib import Path

from pydantic import ValidationError

from guide._errors import ModelFileNotAvailable, ModelFileNotValid
from guide._in_process import shelf
from guide._in_process.engine import Engine, as_load_errors
from guide._in_process.responder import Responder
from guide._lifecycle.offers import Sighting
from guide._lifecycle.reading import version_of
from guide._lifecycle.versions import Origin
from guide._settings.model import TargetSettings
from model_cache.delivery import Delivery, look_at
from model_cache.drop_folder import deliveries_at
from model_cache.limits import DeliveryLimits

_LIMITS = DeliveryLimits()


def settings_from(options: Mapping[str, object]) -> TargetSettings:
    """Raises ValueError."""
    try:
        return TargetSettings.model_validate(options)
    except ValidationError as error:
        first = error.errors()[0]
        raise ValueError(f"{first['loc'][0]}: {first['msg']}.") from None


def open_model(path: Path, settings: TargetSettings) -> Responder:
    if not os.path.lexists(path):
        raise ModelFileNotAvailable(
            f"{path} does not exist. Give a model's file, folder or archive."
        )
    passed_over: list[str] = []
    for delivery in _best_first(path):
        try:
            engine, version = _start(delivery, settings)
        except ModelFileNotValid as refusal:
            passed_over.append(refusal.message)
        else:
            return Responder(engine=engine, version=version, passed_over=passed_over)
    raise ModelFileNotValid(passed_over[0])


def _best_first(path: Path) -> Iterator[Delivery]:
    deliveries = list(deliveries_at(path, _LIMITS.max_files))
    numbers = [delivery.number for delivery in deliveries if delivery.number is not None]
    if not numbers:
        yield look_at(path, max_files=_LIMITS.max_files)
        return
    for delivery in sorted(deliveries, key=_rank):
        if sum(_rank(other) == _rank(delivery) and not other.flaw for other in deliveries) > 1:
            flaw = "another delivery has the same number. Delete or renumber one of them."
            yield Delivery(delivery.path, flaw=flaw)
        else:
            yield delivery


def _rank(delivery: Delivery) -> int:
    return 1 if delivery.number is None else -delivery.number


def _start(delivery: Delivery, settings: TargetSettings) -> tuple[Engine, str]:
    name = str(delivery.path)
    with as_load_errors(name):
        snapshot, contents = shelf.take(delivery, _LIMITS)
    try:
        engine = Engine(snapshot, settings, name)
        engine.start()
    except ModelFileNotValid:
        snapshot.discard()
        raise
    return engine, version_of(None, Sighting(delivery, Origin.USER, name), contents).name
