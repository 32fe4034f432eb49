"""The private interface, org.optimizationguide.control, behind the `guide` command."""

import asyncio
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

from pydantic import Field

from guide._daemon import admin
from guide._daemon.http_switch import HttpSwitch
from guide._lifecycle.manager import Manager
from guide._lifecycle.status import history_of, status_of
from guide._varlink.dispatch import Method, Request

Reply = dict[str, object]


class _AboutTarget(Request):
    target: str


class _Add(_AboutTarget):
    source: str
    least_number: Annotated[int, Field(ge=1, lt=10**18)] = 1


class _Pin(_AboutTarget):
    version: str | None = None


@dataclass
class Control:
    _manager: Manager
    _http: HttpSwitch
    _refresh_settings: Callable[[], Awaitable[None]]
    _stop: Callable[[], None]

    def methods(self) -> dict[str, Method]:
        return {
            "Add": (_Add, self.add),
            "Remove": (_AboutTarget, self.remove),
            "Rollback": (_AboutTarget, self.rollback),
            "Pin": (_Pin, self.pin),
            "Unpin": (_AboutTarget, self.unpin),
            "AwaitDecisions": (Request, self.await_decisions),
            "GetHistory": (_AboutTarget, self.get_history),
            "GetConfig": (Request, self.get_config),
            "GetTrace": (Request, self.get_trace),
            "OpenHttp": (Request, self.open_http),
            "Stop": (Request, self.stop),
        }

    async def add(self, request: _Add) -> Reply:
        await self._refresh_settings()
        source, least = Path(request.source), request.least_number
        target, warnings = await admin.add(self._manager, request.target, source, least)
        status = status_of(target)
        notes = [*status.get("notes", ()), *warnings]
        return {"target": status | {"notes": notes}, "warnings": warnings}

    # A caller who leaves must not leave these half done, so they are shielded.

    async def remove(self, request: _AboutTarget) -> Reply:
        successor = await asyncio.shield(admin.remove(self._manager, request.target))
        return {"target": status_of(successor)} if successor else {}

    async def rollback(self, request: _AboutTarget) -> Reply:
        rolling_back = admin.roll_back(self._manager, request.target)
        return {"target": status_of(await asyncio.shield(rolling_back))}

    async def pin(self, request: _Pin) -> Reply:
        pinning = admin.pin(self._manager, request.target, request.version)
        return {"target": status_of(await asyncio.shield(pinning))}

    async def unpin(self, request: _AboutTarget) -> Reply:
        return {"target": status_of(await admin.unpin(self._manager, request.target))}

    async def await_decisions(self, request: Request) -> Reply:
        await self._refresh_settings()
        await self._manager.scanner.scan_now()
        for target in list(self._manager.targets.values()):
            await target.until_decided()
        return {}

    async def get_history(self, request: _AboutTarget) -> Reply:
        return {"history": history_of(await self._manager.find(request.target))}

    async def get_config(self, request: Request) -> Reply:
        await self._refresh_settings()
        return self._manager.context.settings.explain()

    async def get_trace(self, request: Request) -> Reply:
        return {"traceEvents": self._manager.context.trace.events()}

    async def open_http(self, request: Request) -> Reply:
        await self._refresh_settings()
        server = await asyncio.shield(self._http.open())
        return {"url": server.url, "token": server.token}

    async def stop(self, request: Request) -> Reply:
        self._stop()
        return {}
