"""Puts the parts together, runs them, and winds them down."""

import asyncio
import logging
from collections.abc import Awaitable, Callable
from typing import Any

import uvloop

from guide import _posix
from guide._daemon.claim import Tenure
from guide._daemon.control import Control
from guide._daemon.logs import start_logging
from guide._daemon.service import Service
from guide._daemon.upgrade import UpgradeWatch
from guide._faults import describe_fault
from guide._lifecycle.context import Context
from guide._lifecycle.ledger import Ledger
from guide._lifecycle.manager import Manager
from guide._lifecycle.snapshots import Snapshots
from guide._paths import Paths
from guide._settings.layers import Flags
from guide._settings.loader import SettingsLoader
from guide._trace import Trace
from guide._varlink.dispatch import Dispatcher
from guide._varlink.names import CONTROL, PUBLIC
from guide._varlink.server import Server
from guide._version import __version__
from model_cache.store import SnapshotStore
from model_cache.watch import Sentinels

log = logging.getLogger(__name__)

_TICK_SECONDS = 1
_GRACE_SECONDS = 30
_SPARE_DESCRIPTORS = 1024


def run(paths: Paths, tenure: Tenure, flags: Flags, *, is_detached: bool) -> bool:
    """Serve until told to stop. Returns whether an upgraded daemon should take over."""
    start_logging(paths.log, also_to_stderr=not is_detached)
    _posix.forbid_core_dumps()
    loop = uvloop.new_event_loop()
    loop.set_exception_handler(_log_stray_fault)

    async def serve() -> bool:
        return await Daemon(paths, tenure, flags).serve()

    return loop.run_until_complete(serve())


class Daemon:
    def __init__(self, paths: Paths, tenure: Tenure, flags: Flags) -> None:
        self._paths = paths
        self._loader = SettingsLoader(paths, flags, remember=True)
        self._config_files = Sentinels(self._loader.files)
        self._upgrade = UpgradeWatch()
        self._stopping = asyncio.Event()
        self._is_upgraded = False
        self._logged_warnings: list[str] = []

        settings = self._loader.load()
        self._context = Context(
            settings=settings,
            snapshots=Snapshots(SnapshotStore(paths.cache, paths.state)),
            ledger=Ledger(paths.state),
            trace=Trace(settings.daemon.trace_spans),
        )
        self._manager = Manager(paths, self._context)
        control = Control(self._manager, self._refresh_settings, self._stop)
        interfaces = {PUBLIC: Service(self._manager).methods(), CONTROL: control.methods()}
        self._server = Server(
            tenure.listener, Dispatcher(interfaces), lambda: self._context.settings.limits
        )
        self._finishing: asyncio.Future[None] | None = None

    async def serve(self) -> bool:
        _posix.on_stop_signal(asyncio.get_running_loop(), self._on_signal)
        _posix.allow_open_files(self._context.settings.limits.max_connections + _SPARE_DESCRIPTORS)
        await self._manager.start()
        self._server.start()
        log.info("guide %s listens at %s", __version__, self._paths.socket)
        self._log_new_warnings()

        duties = [self._manager.scanner.run, self._tick, self._keep_house]
        tasks = [asyncio.create_task(_keep_running(duty)) for duty in duties]
        await self._stopping.wait()
        await self._finish_calls()
        for task in tasks:
            task.cancel()
        self._manager.stop()
        if self._is_upgraded:
            _posix.hold_stop_signals()
        log.info("Restarting, as the package was upgraded" if self._is_upgraded else "Stopped")
        return self._is_upgraded

    def _stop(self) -> None:
        self._is_upgraded = False
        self._paths.socket.unlink(missing_ok=True)
        self._stopping.set()

    def _on_signal(self) -> None:
        if self._finishing and not self._is_upgraded:  # A second signal means now.
            self._finishing.cancel()
        self._stop()

    async def _finish_calls(self) -> None:
        self._finishing = asyncio.ensure_future(self._server.finish())
        await asyncio.wait([self._finishing], timeout=_GRACE_SECONDS)

    async def _tick(self) -> None:
        while True:
            await asyncio.sleep(_TICK_SECONDS)
            await self._refresh_settings()
            self._manager.tick()
            self._log_new_warnings()
            if await self._upgrade.is_ready() and not self._stopping.is_set():
                self._is_upgraded = True
                self._stopping.set()

    async def _keep_house(self) -> None:
        while True:
            await self._manager.changed.wait()
            await self._manager.keep_house()
            await asyncio.sleep(_TICK_SECONDS / 2)

    async def _refresh_settings(self) -> None:
        if self._config_files.have_changed():
            # Editors empty the file first, and that must not count as the user's word.
            await asyncio.sleep(0.05)
            while self._config_files.have_changed():
                await asyncio.sleep(0.05)
            log.info("The config changed")
            self._manager.apply(self._loader.load())

    def _log_new_warnings(self) -> None:
        warnings = self._manager.warnings()
        for warning in warnings:
            if warning not in self._logged_warnings:
                log.warning("%s", warning)
        self._logged_warnings = warnings


async def _keep_running(duty: Callable[[], Awaitable[None]]) -> None:
    while True:
        try:
            await duty()
        except Exception as error:
            log.error("A duty failed, and starts again: %s", describe_fault(error))
            await asyncio.sleep(_TICK_SECONDS)


def _log_stray_fault(loop: asyncio.AbstractEventLoop, context: dict[str, Any]) -> None:
    # The default handler prints values, which may be users' text.
    if error := context.get("exception"):
        log.error("Unhandled %s", describe_fault(error))
