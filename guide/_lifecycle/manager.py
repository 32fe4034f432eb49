"""Owns every target: makes and removes them, hands out their models, and keeps to the budgets."""

import asyncio
from collections.abc import Iterable

from guide._errors import ModelFileNotAvailable
from guide._lifecycle import status, unloading
from guide._lifecycle.context import Context
from guide._lifecycle.policy import Serve
from guide._lifecycle.records import Record
from guide._lifecycle.scanner import Scan, Scanner
from guide._lifecycle.served_model import ServedModel
from guide._lifecycle.status_feed import StatusFeed
from guide._lifecycle.target import Target
from guide._paths import Paths
from guide._settings.model import Settings
from guide._wording import did_you_mean
from targets.names import CHROMIUM_TARGETS, canonical_name, is_chromium_target

_MEGABYTE = 1_000_000
# The serving version and the one before it outlive the cache, so that a rollback always can.
_VERSIONS_KEPT = 2
_MAX_NAME_SHOWN = 100


class Manager:
    def __init__(self, paths: Paths, context: Context) -> None:
        self.context = context
        self.targets: dict[str, Target] = {}
        self.status_feed = StatusFeed()
        self.scanner = Scanner(paths, context, self._take_in)
        self.changed = asyncio.Event()
        """Set when it is worth fitting the budgets again."""
        self.troubles: dict[str, str] = {}
        """Warnings for status from other parts of the daemon, by part."""
        self._leaving: set[Target] = set()
        self._demand_due = 0.0

    async def start(self) -> None:
        for record in self.context.records.load():
            self._adopt(record)
        await self.scanner.scan_now()
        self.tick()
        self.changed.set()

    def stop(self) -> None:
        for target in self._all_targets():
            target.close()
            for model in list(target.models):
                model.unload()

    async def find(self, spelling: str) -> Target:
        name = spelling if spelling in self.targets else canonical_name(spelling[:1024])
        if name not in self.targets or self.targets[name].serving is None:
            await self.scanner.scan_now()  # The caller may have copied a model in a moment ago.
        if name not in self.targets:
            raise self._unknown(name)
        return self.targets[name]

    async def hold(self, spelling: str) -> tuple[Target, ServedModel]:
        """The serving model, waiting for one that is on its way. The caller must release it."""
        target = await self.find(spelling)
        while target.serving is None:
            if not status.is_expected_soon(target):
                raise status.error_for(target)
            await target.next_change()
        target.serving.hold()
        return target, target.serving

    def apply(self, settings: Settings) -> None:
        before, self.context.settings = self.context.settings, settings
        self.context.trace.resize(settings.daemon.trace_spans)
        retry = (before.limits, before.daemon) != (settings.limits, settings.daemon)
        for target in list(self.targets.values()):
            target.settings_changed(retry=retry)
        self.scanner.hint()

    def remove(self, target: Target) -> None:
        del self.targets[target.name]
        target.close()
        self.scanner.forget(target.name)
        self._leaving.add(target)
        self.context.records.forget(target.name)
        self.status_feed.post_removal(target.name)
        self.changed.set()

    def warnings(self) -> list[str]:
        unsaved = filter(None, [self.context.records.failure])
        return [
            *self.context.settings.warnings,
            *self.scanner.warnings(),
            *unsaved,
            *self.troubles.values(),
        ]

    def tick(self) -> None:
        """Called every second."""
        self.context.records.flush()
        if (now := self.context.clock.now()) >= self._demand_due:
            self._demand_due = unloading.follow_demand(self.targets.values(), now)

    async def fit_budgets(self) -> None:
        """Bring memory and disk within their budgets."""
        self.changed.clear()
        self._leaving = {target for target in self._leaving if target.models}
        budgets = self.context.settings.daemon
        unloading.fit_memory_budget(self._all_targets(), budgets.memory_budget_mb * _MEGABYTE)
        cap = budgets.cache_size_mb * _MEGABYTE
        if not await self.context.snapshots.collect_garbage(self._digests_in_use, cap):
            self.changed.set()

    def _all_targets(self) -> Iterable[Target]:
        return [*self.targets.values(), *self._leaving]

    def _adopt(self, record: Record) -> None:
        self.targets[record.target] = Target(record, self.context, self._on_change)

    def _take_in(self, scan: Scan) -> bool:
        for name in scan.offers.keys() - self.targets.keys():
            self._adopt(Record(target=name))
        grace = self.context.settings.daemon.removal_seconds
        for target in list(self.targets.values()):
            target.observe(scan.offers.get(target.name, []), scan.began)
            if target.absent_since is None:
                continue
            if target.name in scan.away:
                target.absent_since = scan.began
            elif not target.record.history:
                self.remove(target)  # There is no model to hold on to.
            elif (left := target.absent_since + grace - scan.began) <= 0:
                self.remove(target)
            else:
                self.scanner.scan_within(left)
        return any(o.is_changing for t in self.targets.values() for o in t.offers.values())

    def _on_change(self, target: Target) -> None:
        self._demand_due = 0
        self.changed.set()
        if not target.is_closed:
            self.status_feed.post(target)

    def _digests_in_use(self) -> tuple[set[str], set[str]]:
        """Those that must stay, and those that may save work while there is room."""
        needed = {m.version.digest for target in self._all_targets() for m in target.models}
        useful = set()
        for target in self.targets.values():
            record, step = target.record, target.decision.step
            good = [entry.version for entry in record.good_history()]
            wanted = step.version if isinstance(step, Serve) else None
            needed |= {v.digest for v in (*good[:_VERSIONS_KEPT], record.pin, wanted) if v}
            useful |= {version.digest for version in target.known_versions()}
        return needed, useful

    def _unknown(self, name: str) -> ModelFileNotAvailable:
        shown = name[:_MAX_NAME_SHOWN]
        hint = did_you_mean(shown, self.targets)
        if not hint and not is_chromium_target(name):
            hint = did_you_mean(shown, CHROMIUM_TARGETS.values())
        return ModelFileNotAvailable(
            f"There is no model for the target {shown!r}.{hint} To deliver one, run "
            f"`guide add TARGET PATH`, or copy it into {self.scanner.users_folder.root}."
        )
