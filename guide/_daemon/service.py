"""The public interface, org.optimizationguide."""

import asyncio
from collections.abc import AsyncGenerator
from contextlib import aclosing

from guide._daemon.execution import Executions
from guide._lifecycle.manager import Manager
from guide._lifecycle.status import status_of
from guide._tasks import TASKS
from guide._varlink.dispatch import Method, Request


class Service:
    def __init__(self, manager: Manager) -> None:
        self._manager = manager

    def methods(self) -> dict[str, Method]:
        answer = Executions(self._manager).answer
        return {
            **{task.__name__: (task, answer) for task in TASKS},
            "GetStatus": (Request, self.get_status),
            "Watch": (Request, self.watch),
        }

    async def get_status(self, request: Request) -> dict[str, object]:
        manager = self._manager
        await manager.scanner.scan_now()  # So that a model copied in a moment ago is listed.
        extras = {
            "cache_bytes": await asyncio.to_thread(manager.context.snapshots.store.total_bytes),
            "warnings": manager.warnings(),
        }
        targets = [status_of(target) for _, target in sorted(manager.targets.items())]
        return {"targets": targets} | {key: value for key, value in extras.items() if value}

    async def watch(self, request: Request) -> AsyncGenerator[dict[str, object]]:
        async with aclosing(self._manager.status_feed.watch()) as changes:
            async for status in changes:
                yield {"target": status}
