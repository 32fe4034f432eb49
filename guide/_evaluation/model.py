"""A model to measure. It shares its copy, and what is prepared from it, with `guide.load`.

It stays in a worker, so that an input that hangs or crashes the runtime can be reported.
"""

import asyncio
import json
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from guide._errors import UnsupportedTask
from guide._evaluation.sources import locate
from guide._evaluation.subjects import Subject
from guide._lifecycle.versions import Origin, version_of
from guide._local.opening import failures_of
from guide._local.shared_store import take
from guide._paths import Paths
from guide._settings.model import Settings, TargetSettings
from guide._tasks.task import Result, Task
from guide._tasks.work import TextLimits
from guide._worker import wire
from guide._worker.opening import ExecutorInfo, RunOptions, open_model
from guide._worker.process import WorkerProcess


@dataclass(frozen=True, kw_only=True)
class MeasuredModel:
    name: str
    version: str
    digest: str
    folder: Path
    info: ExecutorInfo
    settings: TargetSettings
    limits: TextLimits
    worker: WorkerProcess
    loop: asyncio.Runner

    def require(self, task: type[Task[Any]], inputs: str) -> None:
        if task.needs not in self.info.tasks:
            answers = " and ".join(name.capitalize() for name in self.info.tasks)
            raise UnsupportedTask(
                f"{self.name} answers {answers}, but {inputs} need a model that answers "
                f"{task.__name__}."
            )

    def ask(self, task: Task[Result]) -> tuple[Result, float]:
        """The result, and the seconds that it took. May raise WorkerDied or WorkerTimedOut."""
        work = task.split(self.limits)
        if work.refusal:
            raise work.refusal
        request = wire.encode_request(task.answered_by, work.items, work.options)
        answers, seconds = self.loop.run(self._timed(request))
        return task.read(json.loads(task.reply(answers, work, self.version, self.digest))), seconds

    async def _timed(self, request: bytes) -> tuple[list[bytes], float]:
        start = time.perf_counter()
        answers = await self.worker.ask(request, self.settings.execution_timeout)
        return answers, time.perf_counter() - start


@contextmanager
def loaded(
    subject: Subject, paths: Paths, settings: Settings, notify: Callable[[str], None]
) -> Iterator[MeasuredModel]:
    own_settings = subject.settings_under(settings)
    delivery, version_name = locate(subject, paths, settings, notify)
    with asyncio.Runner() as loop:
        with failures_of(subject.spelling):
            # Even the daemon's snapshot is copied, since it may be evicted meanwhile.
            snapshot, contents = take(delivery, settings.limits.delivery)
            opening = open_model(
                snapshot.folder,
                snapshot.prepared_folder,
                RunOptions.from_settings(own_settings),
                trial=False,  # A model that fails its own checks may be the one to look into.
                timeout=settings.daemon.load_timeout_seconds,
            )
            with snapshot.locked():
                worker, info = loop.run(opening)
        try:
            yield MeasuredModel(
                name=subject.spelling,
                version=version_name or version_of(delivery, contents, Origin.USER, None).name,
                digest=snapshot.digest,
                folder=snapshot.folder,
                info=info,
                settings=own_settings,
                limits=settings.limits.texts,
                worker=worker,
                loop=loop,
            )
        finally:
            loop.run(worker.stop_and_wait())
