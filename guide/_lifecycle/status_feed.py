"""Tells watchers and the log what has changed, each change once."""

import asyncio
import logging
from collections.abc import AsyncGenerator
from typing import Any

from guide._errors import Overloaded
from guide._lifecycle.status import problems_of, status_of
from guide._lifecycle.target import Target

log = logging.getLogger(__name__)

_MAX_BACKLOG = 4096

Status = dict[str, Any]


class StatusFeed:
    def __init__(self) -> None:
        self._latest: dict[str, Status] = {}
        self._logged_problems: dict[str, set[str]] = {}
        self._watchers: set[asyncio.Queue[Status]] = set()

    def post(self, target: Target) -> None:
        status = status_of(target)
        if status != self._latest.get(target.name):
            self._latest[target.name] = status
            self._send(status)
        self._log_new_problems(target)

    def post_removal(self, name: str) -> None:
        log.info("%s: removed", name)
        self._latest.pop(name, None)
        self._logged_problems.pop(name, None)
        self._send({"name": name, "state": "unavailable", "problem": "It was removed."})

    async def watch(self) -> AsyncGenerator[Status]:
        changes: asyncio.Queue[Status] = asyncio.Queue()
        for name in sorted(self._latest):
            changes.put_nowait(self._latest[name])
        self._watchers.add(changes)
        try:
            while changes in self._watchers:
                yield await changes.get()
        finally:
            self._watchers.discard(changes)
        raise Overloaded("Changes came faster than they were read. Call Watch again.")

    def _send(self, status: Status) -> None:
        for changes in list(self._watchers):
            changes.put_nowait(status)
            if changes.qsize() > _MAX_BACKLOG + len(self._latest):
                self._watchers.remove(changes)

    def _log_new_problems(self, target: Target) -> None:
        problems, logged = problems_of(target), self._logged_problems.get(target.name, set())
        for problem in problems:
            if problem not in logged:
                log.warning("%s: %s", target.name, problem)
        # While something else is in hand, a problem may drop out of sight without being over.
        is_in_flux = target.is_working or any(o.is_changing for o in target.offers.values())
        self._logged_problems[target.name] = set(problems) | (logged if is_in_flux else set())
