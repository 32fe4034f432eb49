"""Starts and stops the HTTP server as the user asks. Until then aiohttp is not even imported."""

import asyncio
from typing import TYPE_CHECKING

from guide._errors import Unknown
from guide._lifecycle.manager import Manager
from guide._paths import Paths
from guide._varlink.dispatch import Dispatcher

if TYPE_CHECKING:
    from guide._http.server import HttpServer


class HttpSwitch:
    def __init__(self, paths: Paths, manager: Manager) -> None:
        self.dispatcher: Dispatcher
        self.server: HttpServer | None = None
        self._paths = paths
        self._manager = manager
        self._port: int | None = None
        self._is_asked_for = False
        self._switching = asyncio.Lock()

    async def open(self) -> "HttpServer":
        """Turn it on until the daemon stops, whatever the settings say."""
        self._is_asked_for = True
        await self.follow_settings()
        if self.server is None:
            raise Unknown(self._manager.troubles["http"])
        return self.server

    async def follow_settings(self) -> None:
        settings = self._manager.context.settings.http
        await self._switch_to(
            settings.port if settings.enabled else 0 if self._is_asked_for else None
        )

    async def close(self) -> None:
        await self._switch_to(None)

    async def _switch_to(self, port: int | None) -> None:
        async with self._switching:
            if port == self._port:
                return
            if self.server:
                await self.server.stop()
            self.server = self._port = None
            self._manager.troubles.pop("http", None)
            if port is not None:
                await self._start(port)

    async def _start(self, port: int) -> None:
        from guide._http.server import HttpServer

        try:
            server = HttpServer(self._paths, self._manager, self.dispatcher, port)
            await server.start()
            self.server, self._port = server, port
        except OSError as error:
            self._manager.troubles["http"] = (
                f"HTTP cannot start ({error.filename or f'port {port}'}: {error.strerror}). "
                "Free that, or choose another port under [http]."
            )
