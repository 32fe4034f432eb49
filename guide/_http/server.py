"""Puts the routes behind the guard, on a loopback port."""

import logging
import socket

from aiohttp import web

from guide._http import embeddings, inference, internals
from guide._http.access import guard, new_token, read_or_make_token
from guide._http.methods import Methods, report_errors
from guide._http.metrics import Metrics
from guide._lifecycle.manager import Manager
from guide._paths import Paths
from guide._varlink.dispatch import Dispatcher

log = logging.getLogger(__name__)

# aiohttp's own log quotes malformed requests, and so texts and tokens.
logging.getLogger("aiohttp").setLevel(logging.CRITICAL)


class HttpServer:
    def __init__(self, runner: web.AppRunner, metrics: Metrics, url: str, token: str) -> None:
        self.url = url
        self.token = token
        self._runner = runner
        self._metrics = metrics

    @classmethod
    async def start(
        cls, paths: Paths, manager: Manager, dispatcher: Dispatcher, port: int
    ) -> "HttpServer":
        # A page left open goes on sending its token to the port, which another user may take
        # once this server has gone. So the page gets one that goes with the server.
        page_token = new_token()
        tokens = [read_or_make_token(paths.http_token), page_token]
        listener = socket.create_server(("127.0.0.1", port))
        port = listener.getsockname()[1]

        methods, metrics = Methods(dispatcher, manager), Metrics(manager.context.trace)
        gate = guard(tokens, port, internals.PAGE_FILES)
        app = web.Application(middlewares=[gate, report_errors])
        app.add_routes(internals.Internals(methods, manager).routes())
        app.add_routes(inference.Inference(methods, manager).routes())
        app.add_routes([*embeddings.routes(methods), web.get("/metrics", metrics.scrape)])
        runner = web.AppRunner(app, access_log=None, handler_cancellation=True, shutdown_timeout=10)
        await runner.setup()
        await web.SockSite(runner, listener).start()
        log.info("HTTP listens at http://127.0.0.1:%d", port)
        return cls(runner, metrics, f"http://127.0.0.1:{port}", page_token)

    async def stop(self) -> None:
        self._metrics.close()
        await self._runner.cleanup()
