"""From a path to the model in it that the daemon would serve."""

import os
from collections.abc import Iterator, Mapping
from numbers import Integral
from pathlib import Path

from pydantic import ValidationError

from guide._errors import ModelFileNotAvailable, ModelFileNotValid
from guide._lifecycle.offers import Sighting
from guide._lifecycle.reading import version_of
from guide._lifecycle.versions import Origin
from guide._local import shared_store
from guide._local.engine import Engine, as_load_errors
from guide._local.responder import Responder
from guide._settings.model import TargetSettings
from model_cache.delivery import Delivery, look_at
from model_cache.drop_folder import deliveries_at
from model_cache.limits import DeliveryLimits
from targets.delegates import DELEGATES

_LIMITS = DeliveryLimits()
# `external` needs a library, which only config.toml can name.
_DELEGATES = ("auto", *(name for name in DELEGATES if name != "external"))


def settings_from(options: Mapping[str, object]) -> TargetSettings:
    """Raises ValueError."""
    threads = _thread_count(options["num_threads"])
    try:
        settings = TargetSettings.model_validate({**options, "num_threads": threads})
    except ValidationError as error:
        first = error.errors()[0]
        raise ValueError(f"{first['loc'][0]}: {first['msg']}.") from None
    # The daemon falls back and says so in its status, which a caller of `load` would not look at.
    for name in settings.delegate.lower().replace(",", " ").split():
        if name not in _DELEGATES:
            raise ValueError(f"delegate: {name!r} is not one of {', '.join(_DELEGATES)}.")
    return settings


def _thread_count(given: object) -> int:
    count = int(given) if isinstance(given, Integral) and not isinstance(given, bool) else 0
    if count < 1 and count != -1:
        raise ValueError("num_threads: Give a whole number from 1, or -1 to have it chosen.")
    return count


def open_model(given: str | os.PathLike[str], settings: TargetSettings) -> Responder:
    # Path would take "" for the current folder, and raise on an unknown user's `~name`.
    spelling = os.path.expanduser(given)
    if not os.path.lexists(spelling):
        fault = f"{spelling} does not exist" if spelling else "The path is empty"
        raise ModelFileNotAvailable(f"{fault}. Give a model's file, folder or archive.")
    path = Path(spelling)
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
        snapshot, contents = shared_store.take(delivery, _LIMITS)
    try:
        engine = Engine(snapshot, settings, name)
        engine.start()
    except ModelFileNotValid:
        snapshot.discard()
        raise
    return engine, version_of(None, Sighting(delivery, Origin.USER, name), contents).name
