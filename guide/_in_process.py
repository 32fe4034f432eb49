"""Opens the first release's pickles of a Model, which name modules that lay under this name."""

import sys
from typing import Any

from guide._local import engine, model, shared_store

Snapshot = shared_store.Snapshot
_unpickle = engine.unpickle


class Responder:
    """It held what a Model now holds itself."""


class Model(model.Model):
    def __setstate__(self, state: dict[str, Any]) -> None:
        self.__class__ = model.Model  # type: ignore[assignment]
        model.Model.__init__(self, **vars(state["_responder"]))


for _name in ("engine", "model", "responder", "shelf"):
    sys.modules[f"{__name__}.{_name}"] = sys.modules[__name__]
