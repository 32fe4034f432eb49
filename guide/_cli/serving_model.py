"""Finds the files of the model that a target serves, for commands that read them directly."""

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from guide._cli.output import ask_daemon
from guide._client import calls
from guide._errors import ModelFileNotAvailable
from guide._paths import Paths
from guide._wording import did_you_mean
from targets.names import canonical_name

if TYPE_CHECKING:
    from targets.tensors import InputSpec


@dataclass(frozen=True)
class ServingModel:
    target: str
    folder: Path
    """The daemon's snapshot, which is only to be read."""

    @classmethod
    def find(cls, spelling: str) -> "ServingModel":
        from model_cache.store import FORMAT

        name, paths = canonical_name(spelling), Paths.find()
        targets = {target.name: target for target in ask_daemon(calls.get_status()).targets}
        if name in targets and not targets[name].digest:
            ask_daemon(calls.control("AwaitDecisions"))
            targets = {target.name: target for target in ask_daemon(calls.get_status()).targets}
        if name not in targets:
            hint = did_you_mean(name, targets) or " `guide status` lists the targets."
            raise ModelFileNotAvailable(f"There is no model for {name}.{hint}")
        if digest := targets[name].digest:
            for root in (paths.cache, paths.state):
                if (folder := root / FORMAT / "snapshots" / digest).is_dir():
                    return cls(name, folder)
        raise ModelFileNotAvailable(f"No model serves {name}. `guide status` says why.")

    def inputs(self, signature: str | None = None) -> "list[InputSpec]":
        """As the file states them. Empty if it does not, or not in numpy's types."""
        import numpy as np

        from targets import families
        from targets.tensors import InputSpec

        path, family = families.identify(self.folder)
        described: Any = family.describe(path)
        entries = (each for each in described.get("signatures", ()) if each["name"] == signature)
        try:
            return [
                InputSpec(
                    each["name"],
                    np.dtype("S" if each["dtype"] == "string" else each["dtype"]),
                    each["shape"] and tuple(n if isinstance(n, int) else -1 for n in each["shape"]),
                )
                for each in next(entries, described).get("inputs", ())
            ]
        except TypeError:
            return []
