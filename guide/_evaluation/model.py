"""A model in a worker of our own, prepared as the daemon would prepare it."""

import asyncio
import json
import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, cast

from pydantic import ValidationError

from guide._errors import Cancelled, ModelFileNotValid, Unknown, UnsupportedTask
from guide._evaluation.sources import locate
from guide._evaluation.subjects import Subject
from guide._lifecycle.loading import LoadOrder, TryAgain, load_worker
from guide._lifecycle.offers import Sighting
from guide._lifecycle.reading import version_of
from guide._lifecycle.versions import Origin, Profile, RunOptions
from guide._lifecycle.worker_process import WorkerDied, WorkerProcess, WorkerTimedOut
from guide._paths import Paths
from guide._settings.card import read_card
from guide._settings.model import Settings, TargetSettings
from guide._worker import wire
from model_cache.deliver import unpacked
from model_cache.errors import Incomplete, Refused
from targets.names import canonical_name


@dataclass(frozen=True, kw_only=True)
class Model:
    name: str
    version: str
    digest: str
    folder: Path
    profile: Profile
    card_labels: Sequence[str] | None
    settings: TargetSettings
    worker: WorkerProcess
    loop: asyncio.Runner

    def require(self, task: str, inputs: str) -> None:
        if task not in self.profile.tasks:
            answers = " and ".join(name.capitalize() for name in self.profile.tasks)
            raise UnsupportedTask(
                f"{self.name} answers {answers}, but {inputs} need a model that answers "
                f"{task.capitalize()}."
            )

    def own_labels(self) -> Sequence[str]:
        """Those that its files hold, which Run does not give."""
        from targets import families  # Imports numpy.

        path, family = families.identify(self.folder)
        return cast(Sequence[str], family.describe(path).get("labels") or ())

    def ask(self, task: str, item: object, **options: object) -> tuple[Any, float]:
        """One input's answer, and the seconds that it took. Raises wire.Failure."""
        try:
            answer, seconds = self.loop.run(self._timed(wire.encode_request(task, [item], options)))
        except WorkerDied as death:
            raise Unknown(f"{self.name} crashed its runtime on an input ({death}).") from None
        except WorkerTimedOut:
            raise Cancelled(
                f"{self.name} took over {self.settings.execution_timeout_ms} ms on one input. "
                "If it needs longer, raise execution_timeout_ms."
            ) from None
        return json.loads(answer), seconds

    async def _timed(self, request: bytes) -> tuple[bytes, float]:
        start = time.perf_counter()
        (answer,) = await self.worker.ask(request, self.settings.execution_timeout_ms / 1e3 or None)
        return answer, time.perf_counter() - start


def settings_for(subject: Subject, settings: Settings) -> TargetSettings:
    """Raises ValueError."""
    target = subject.target
    usual = settings.for_target(canonical_name(target)) if target else settings.defaults
    try:
        return TargetSettings.model_validate(dict(usual) | dict(subject.settings))
    except ValidationError as error:
        first = error.errors()[0]
        raise ValueError(f"{first['loc'][0]}: {first['msg']}.") from None


@contextmanager
def loaded(subject: Subject, paths: Paths, settings: Settings) -> Iterator[Model]:
    own_settings, limits = settings_for(subject, settings), settings.limits.delivery
    source = locate(subject, paths, limits.max_files)
    with ExitStack() as stack:
        try:
            # Even a snapshot is copied, since the daemon may evict it meanwhile.
            folder, contents = stack.enter_context(unpacked(source.delivery, limits))
            prepared_folder = folder.with_name("prepared")
            prepared_folder.mkdir()
            order = LoadOrder(
                folder=folder,
                prepared_folder=prepared_folder,
                options=RunOptions.from_settings(own_settings),
                is_trial=False,  # A model that fails its own checks may be the one to look into.
                timeout=settings.daemon.load_timeout_seconds,
            )
            loop = stack.enter_context(asyncio.Runner())
            worker, profile = loop.run(load_worker(order))
        except (Refused, Incomplete) as error:
            raise ModelFileNotValid(f"{subject.spelling} cannot be loaded: {error}") from None
        except TryAgain as error:
            raise Unknown(f"{subject.spelling} cannot be loaded just now ({error}).") from None
        stack.callback(lambda: loop.run(worker.stop_and_wait()))
        version = version_of(None, Sighting(source.delivery, Origin.USER, ""), contents)
        yield Model(
            name=subject.spelling,
            version=source.version or version.name,
            digest=version.digest,
            folder=folder,
            profile=profile,
            card_labels=read_card(folder).labels,
            settings=own_settings,
            worker=worker,
            loop=loop,
        )
