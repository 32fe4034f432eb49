"""A model to measure. It shares its copy, and what is prepared from it, with `guide.load`.

It stays in a worker, so that an input that hangs or crashes the runtime can be reported.
"""

import asyncio
import json
import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, cast

from guide._errors import Cancelled, Unknown, UnsupportedTask
from guide._evaluation.sources import locate
from guide._evaluation.subjects import Subject
from guide._lifecycle.offers import Sighting
from guide._lifecycle.reading import version_of
from guide._lifecycle.versions import ExecutorInfo, Origin, RunOptions
from guide._local import shared_store
from guide._local.engine import as_load_errors
from guide._local.opening import settings_from
from guide._paths import Paths
from guide._settings.model import Settings, TargetSettings
from guide._settings.toml_file import read_card
from guide._worker import wire
from guide._worker.loading import LoadOrder, load_worker
from guide._worker.process import WorkerDied, WorkerProcess, WorkerTimedOut
from targets.names import canonical_name


@dataclass(frozen=True, kw_only=True)
class Model:
    name: str
    version: str
    digest: str
    folder: Path
    profile: ExecutorInfo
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
    return settings_from(dict(usual) | dict(subject.settings))


@contextmanager
def loaded(subject: Subject, paths: Paths, settings: Settings) -> Iterator[Model]:
    own_settings, limits = settings_for(subject, settings), settings.limits.delivery
    source = locate(subject, paths, limits.max_files)
    with ExitStack() as stack:
        with as_load_errors(subject.spelling):
            # Even the daemon's snapshot is copied, since it may be evicted meanwhile.
            snapshot, contents = shared_store.take(source.delivery, limits)
            order = LoadOrder(
                folder=snapshot.folder,
                prepared_folder=snapshot.prepared_folder,
                options=RunOptions.from_settings(own_settings),
                is_trial=False,  # A model that fails its own checks may be the one to look into.
                timeout=settings.daemon.load_timeout_seconds,
            )
            loop = stack.enter_context(asyncio.Runner())
            with snapshot.turn():
                worker, profile = loop.run(load_worker(order))
        stack.callback(lambda: loop.run(worker.stop_and_wait()))
        version = version_of(None, Sighting(source.delivery, Origin.USER, ""), contents)
        yield Model(
            name=subject.spelling,
            version=source.version or version.name,
            digest=version.digest,
            folder=snapshot.folder,
            profile=profile,
            card_labels=read_card(snapshot.folder).labels,
            settings=own_settings,
            worker=worker,
            loop=loop,
        )
