"""One target: keeps its situation up to date, and carries out what the policy decides."""

import asyncio
import logging
import time
from collections.abc import Callable, Coroutine, Sequence
from dataclasses import replace

from guide._lifecycle import built_in
from guide._lifecycle.compatibility import require_text_tasks
from guide._lifecycle.context import Context
from guide._lifecycle.failures import Failures
from guide._lifecycle.offers import Blocker, Cause, Offer, Sighting, Stage, observe
from guide._lifecycle.policy import Decision, Read, Serve, Situation, Wait, decide, objection_to
from guide._lifecycle.reading import holes_in, read
from guide._lifecycle.records import Record
from guide._lifecycle.served_model import ServedModel
from guide._lifecycle.versions import ExecutorInfo, HistoryEntry, Origin, RunOptions, Version
from guide._settings.model import TargetSettings
from guide._worker.loading import TryAgain
from guide._worker.process import WorkerDied
from model_cache.errors import SnapshotLost

log = logging.getLogger(__name__)


class Target:
    def __init__(self, record: Record, context: Context, on_change: Callable[["Target"], None]):
        self.name = record.target
        self.record = record
        self.offers: dict[str, Offer] = {}
        self.failures = Failures()
        self.decision = Decision(None, {})
        self.serving: ServedModel | None = None
        self.runners: set[ServedModel] = set()
        """The serving one, and retired ones that requests still hold."""
        self.reload_failure: Blocker | None = None
        """Why the serving model still runs with its earlier options."""
        self.absent_since: float | None = None
        self.is_closed = False
        self._context = context
        self._on_change = on_change
        self._has_served = False
        self._changed = asyncio.Event()
        self._work: tuple[object, asyncio.Task[None]] | None = None
        self._alarm: asyncio.TimerHandle | None = None
        self._options = RunOptions.from_settings(self.settings)

    @property
    def settings(self) -> TargetSettings:
        return self._context.settings.for_target(self.name)

    @property
    def is_working(self) -> bool:
        """Whether a delivery is being read, or a version is on trial."""
        return self._work is not None

    @property
    def situation(self) -> Situation:
        return Situation(
            offers=list(self.offers.values()),
            settings=self.settings,
            history=[entry.version for entry in self.record.history],
            pin=self.record.pin,
            rolled_back=frozenset(self.record.rolled_back),
            failed=self.failures.failed,
            crashing=self.failures.crashing,
        )

    def known_versions(self) -> list[Version]:
        offered = [offer.version for offer in self.offers.values()]
        served = [entry.version for entry in self.record.history]
        return [version for version in (*offered, self.record.pin, *served) if version]

    async def next_change(self) -> None:
        await self._changed.wait()

    async def until_decided(self) -> None:
        while self.is_working or isinstance(self.decision.step, Wait):
            await self.next_change()

    def observe(self, sightings: Sequence[Sighting], now: float) -> None:
        """Take in what a scan that began at `now` found."""
        settle = self._context.settings.daemon.settle_seconds
        offers = observe(self.offers, sightings, self.record.read, now=now, settle_seconds=settle)
        is_news = offers != self.offers or not (offers or self.absent_since)
        self.offers = offers
        is_delivered = any(sighting.origin is not Origin.BUILT_IN for sighting in sightings)
        is_only_built_in = sightings and not self.record.history
        self.absent_since = None if is_delivered or is_only_built_in else self.absent_since or now
        if is_news:
            self.reconsider()

    def vouch_for(self, source: str) -> None:
        """A delivery that is known to be whole need not settle."""
        if (offer := self.offers.get(source)) and offer.is_changing:
            self.offers[source] = offer.to_be_read()
            self.reconsider()

    def settings_changed(self, *, retry: bool) -> None:
        """With `retry`, deliveries that were refused get another chance."""
        options = RunOptions.from_settings(self.settings)
        if retry or options != self._options:
            self.failures.failed.clear()
            self.reload_failure = None
            self._read_again(lambda offer: offer.stage is Stage.BLOCKED)
        self._options = options
        self.reconsider()

    def amend(self, record: Record) -> None:
        if record != self.record:
            self.record = record
            self._context.records.save(record)

    def close(self) -> None:
        """Serve no new request. Those under way finish."""
        self.is_closed = True
        self.reconsider()

    def reconsider(self) -> None:
        """Decide again. Called after anything that the policy looks at has changed."""
        self._expire_blockers()
        situation = self.situation
        is_active = self.settings.enabled and not self.is_closed
        self.decision = decide(situation) if is_active else Decision(None, {})
        step = self.decision.step

        if self.serving and (step is None or self._is_barred(self.serving.version, situation)):
            self._switch_to(None)
        if isinstance(step, Read):
            purpose = (step.offer.source, step.offer.delivery.fingerprint)
            self._work_on(purpose, lambda: self._read(step.offer))
        elif isinstance(step, Serve) and not self._serve_at_once(step.version):
            self._work_on((step.version, self._options), lambda: self._try(step.version))
        else:
            self._stop_working()
        self._announce()

    def runner_changed(self, runner: ServedModel) -> None:
        if runner is not self.serving and runner.is_unused:
            self.runners.discard(runner)
        self._announce()

    def runner_failed(self, runner: ServedModel, error: Exception) -> None:
        if isinstance(error, TryAgain):  # It goes on serving, and the next call loads it again.
            log.warning("%s: version %s did not load (%s)", self.name, runner.version.name, error)
        elif runner is self.serving:
            self._switch_to(None)
            self._note_failure(runner.version, error)
        self.reconsider()

    def worker_died(self, runner: ServedModel, death: WorkerDied) -> None:
        log.warning(
            "%s: the worker of version %s ended (%s)", self.name, runner.version.name, death
        )
        if death.is_crash:
            self.failures.note_crash(runner.version.digest)
        self.reconsider()

    def _is_barred(self, version: Version, situation: Situation) -> bool:
        """Blocked, untrusted or rolled back: it may not serve even until its successor is ready."""
        return objection_to(version, replace(situation, failed={}, crashing=set())) is not None

    def _serve_at_once(self, version: Version) -> bool:
        """Serve `version` if that takes no trial."""
        current = self.serving
        is_current = current is not None and current.version.digest == version.digest
        if current and is_current and (current.options == self._options or self.reload_failure):
            if current.version != version:
                current.version = version
                self._note_serving(current)
            return True

        profile = self._known_profile(version)
        is_resuming = is_current or not self._has_served or version.origin is Origin.BUILT_IN
        if profile is None or not is_resuming or (current and (current.worker or current.callers)):
            return False
        # It is known to be good, and nothing would be given up for it.
        runner = ServedModel(self, self._context, version, self._options)
        runner.profile = profile
        self._switch_to(runner)
        return True

    def _known_profile(self, version: Version) -> ExecutorInfo | None:
        served = self.record.served(version.digest)
        if served and served.options == self._options:
            return served.profile
        if served is None and version.origin is not Origin.BUILT_IN:
            return None
        profile = served.profile if served else built_in.PROFILE
        return replace(profile, num_threads=self._options.num_threads, delegate=None, notes=())

    def _switch_to(self, runner: ServedModel | None) -> None:
        previous, self.serving = self.serving, runner
        self.reload_failure = None
        if runner:
            self._has_served = True
            self.runners.add(runner)
            self._note_serving(runner)
        if previous:
            previous.retire()

    def _note_serving(self, runner: ServedModel) -> None:
        log.info("%s: version %s serves", self.name, runner.version.name)
        if runner.version.origin is Origin.BUILT_IN:
            return
        latest = self.record.history[0] if self.record.history else None
        since = latest.since if latest and latest.version == runner.version else time.time()
        served = HistoryEntry(
            version=runner.version, profile=runner.profile, options=runner.options, since=since
        )
        self.amend(self.record.after_serving(served))

    async def _try(self, version: Version) -> None:
        runner = ServedModel(self, self._context, version, self._options)
        try:
            await runner.load(is_trial=True)
            require_text_tasks(self.record, version, runner.profile)
            await self._context.snapshots.keep(version.digest)
        except Exception as error:
            self._note_failure(version, error)
        else:
            self.failures.note_success()
            self._switch_to(runner)
        finally:
            if runner is not self.serving:
                runner.unload()

    def _note_failure(self, version: Version, error: Exception) -> None:
        blocker = self.failures.blocker_for(error)
        if isinstance(error, SnapshotLost):
            self.amend(self.record.without(version.digest))
            self._read_again(lambda o: o.version is not None and o.version.digest == version.digest)
        elif self.serving and self.serving.version.digest == version.digest:
            self.reload_failure = blocker
            return
        self.failures.failed[version.digest] = blocker

    async def _read(self, offer: Offer) -> None:
        context = self._context
        try:
            holes = await holes_in(offer, context.settings.daemon.sparse_settle_seconds)
            outcome = holes or await read(context, self.name, offer.sighting)
        except Exception as error:
            outcome = self.failures.blocker_for(error)
        if isinstance(outcome, Blocker):
            self.offers[offer.source] = offer.blocked_by(outcome)
            return
        self.offers[offer.source] = offer.read_as(outcome)
        failure = self.failures.failed.get(outcome.digest)
        if failure and failure.cause is Cause.UNAVAILABLE:  # The snapshot is whole again.
            del self.failures.failed[outcome.digest]
        known = {o.delivery.fingerprint: o.version for o in self.offers.values() if o.version}
        self.amend(replace(self.record, read=known))

    def _read_again(self, applies_to: Callable[[Offer], bool]) -> None:
        self.offers |= {key: o.to_be_read() for key, o in self.offers.items() if applies_to(o)}

    def _expire_blockers(self) -> None:
        now = time.monotonic()
        self._read_again(lambda offer: offer.blocker is not None and offer.blocker.is_over(now))
        self.failures.expire(now, {version.digest for version in self.known_versions()})
        if self.reload_failure and self.reload_failure.is_over(now):
            self.reload_failure = None

        blockers = [offer.blocker for offer in self.offers.values()]
        blockers += [*self.failures.failed.values(), self.reload_failure]
        if self._alarm:
            self._alarm.cancel()
        if (ends := [h.until for h in blockers if h and h.until]) and not self.is_closed:
            self._alarm = asyncio.get_running_loop().call_later(min(ends) - now, self.reconsider)

    def _work_on(self, purpose: object, begin: Callable[[], Coroutine[None, None, None]]) -> None:
        if self._work is None or self._work[0] != purpose:
            self._stop_working()
            task = asyncio.create_task(begin())
            task.add_done_callback(self._on_work_done)
            self._work = purpose, task

    def _stop_working(self) -> None:
        if self._work:
            self._work[1].cancel()
        self._work = None

    def _on_work_done(self, task: asyncio.Task[None]) -> None:
        if self._work and self._work[1] is task:
            self._work = None
            self.reconsider()

    def _announce(self) -> None:
        self._changed.set()
        self._changed = asyncio.Event()
        self._on_change(self)
