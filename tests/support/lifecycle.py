"""The lifecycle without a socket, on real folders and workers but a clock that we move."""

import asyncio
from contextlib import asynccontextmanager

from guide._lifecycle.context import Clock, Context
from guide._lifecycle.manager import Manager
from guide._lifecycle.records import Records
from guide._lifecycle.snapshots import Snapshots
from guide._lifecycle.status import status_of
from guide._paths import Paths
from guide._settings.model import Settings
from guide._trace import Trace
from model_cache.store import SnapshotStore
from tests.support.models import model

SETTLE = Settings().daemon.settle_seconds


class ManualClock(Clock):
    def __init__(self):
        self.seconds, self.days, self.alarms = 1000.0, 0, []

    def now(self):
        return self.seconds

    def date(self):
        return super().date() + self.days * 86400

    def call_at(self, when, callback):
        handle = asyncio.Handle(callback, (), asyncio.get_running_loop())
        self.alarms.append((when, handle, callback))
        return handle

    def advance(self, seconds):
        self.seconds += seconds
        alarms, self.alarms = self.alarms, []
        for alarm in alarms:
            when, handle, callback = alarm
            if when > self.seconds:
                self.alarms.append(alarm)
            elif not handle.cancelled():
                callback()


class Lifecycle:
    def __init__(self, home):
        self.paths, self.clock = Paths.find(home), ManualClock()
        self.paths.make_folders()
        context = Context(
            settings=Settings(),
            snapshots=Snapshots(SnapshotStore(self.paths.cache, self.paths.state)),
            records=Records(self.paths.state, self.paths.cache),
            trace=Trace(0),
            clock=self.clock,
        )
        self.manager = Manager(self.paths, context)

    def drop(self, name, content):
        path = self.paths.models / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content)
        return path

    async def after(self, seconds):
        """The status of `spam`, once all that was due by then is done. None if it is gone."""
        self.clock.advance(seconds)
        await self.manager.scanner.scan_now()
        self.manager.tick()
        target = self.manager.targets.get("spam")
        while target and target.is_working:
            await target.next_change()
        return target and status_of(target)

    async def serve(self, name):
        path = self.drop(name, model(name))
        await self.after(0)
        assert (await self.after(SETTLE))["state"] == "ready"
        return path


@asynccontextmanager
async def running_lifecycle(home):
    lifecycle = Lifecycle(home)
    yield lifecycle
    models = [each for target in lifecycle.manager.targets.values() for each in target.models]
    workers = [each.worker for each in models if each.worker]
    lifecycle.manager.stop()
    for worker in workers:
        await worker.stop_and_wait()
