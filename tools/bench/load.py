"""One load generator for every server. It shares their cores, so it does as little as it can.

Requests are encoded beforehand, replies are decoded afterwards, and one thread waits on them all.
"""

import json
import re
import selectors
import socket
import time
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from itertools import cycle
from pathlib import Path
from typing import Any, Protocol

from tools.bench.errors import CannotMeasure
from tools.bench.race import Turn

_PATIENCE_S = 60
_CONTENT_LENGTH = re.compile(rb"content-length: *(\d+)", re.IGNORECASE)


class Endpoint(Protocol):
    def connect(self) -> socket.socket: ...
    def encode(self, text: str) -> bytes: ...
    def is_whole(self, reply: bytes) -> bool: ...
    def decode(self, reply: bytes) -> Any: ...


@dataclass(frozen=True)
class Varlink:
    path: Path
    target: str

    def connect(self) -> socket.socket:
        connection = socket.socket(socket.AF_UNIX)
        connection.connect(str(self.path))
        return connection

    def encode(self, text: str) -> bytes:
        parameters = {"target": self.target, "text": text}
        call = {"method": "org.optimizationguide.Classify", "parameters": parameters}
        return json.dumps(call).encode() + b"\0"

    def is_whole(self, reply: bytes) -> bool:
        return reply.endswith(b"\0")

    def decode(self, reply: bytes) -> Any:
        message = json.loads(reply[:-1])
        if "error" in message:
            raise CannotMeasure(f"The daemon answered {message['error']}.")
        return {each["label"]: each["score"] for each in message["parameters"]["categories"]}


@dataclass(frozen=True)
class Http:
    port: int

    def connect(self) -> socket.socket:
        connection = socket.create_connection(("127.0.0.1", self.port))
        connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        return connection

    def encode(self, text: str) -> bytes:
        body = json.dumps({"text": text})
        head = f"POST /inference HTTP/1.1\r\nHost: localhost\r\nContent-Length: {len(body)}"
        return f"{head}\r\n\r\n{body}".encode()

    def is_whole(self, reply: bytes) -> bool:
        head, gap, body = reply.partition(b"\r\n\r\n")
        length = _CONTENT_LENGTH.search(head)
        return bool(gap) and (length is None or len(body) >= int(length[1]))

    def decode(self, reply: bytes) -> Any:
        head, _, body = reply.partition(b"\r\n\r\n")
        if (status := int(head.split()[1])) != 200:
            raise CannotMeasure(f"The peer server answered with status {status}.")
        return json.loads(body)


@dataclass(frozen=True)
class Load(Turn):
    latencies: Sequence[float]
    """Without each client's first call, which finds the queue still filling."""

    @property
    def throughput(self) -> float:
        return len(self.answers) / self.seconds


@dataclass(slots=True)
class _Client:
    connection: socket.socket
    calls: int = 0
    text: str = ""
    sent_at: float = 0
    reply: bytes = b""


def apply_load(endpoint: Endpoint, texts: Sequence[str], clients: int, seconds: float) -> Load:
    """Each client calls again once it is answered, until the time is up and at least twice."""
    requests = cycle([(text, endpoint.encode(text)) for text in texts])
    questions, replies, latencies = [], [], []

    def call(client: _Client) -> None:
        client.text, request = next(requests)
        client.calls, client.reply, client.sent_at = client.calls + 1, b"", time.perf_counter()
        client.connection.sendall(request)

    with ExitStack() as stack:
        selector = stack.enter_context(selectors.DefaultSelector())
        callers = [_Client(stack.enter_context(endpoint.connect())) for _ in range(clients)]
        start = now = time.perf_counter()
        for client in callers:
            selector.register(client.connection, selectors.EVENT_READ, client)
            call(client)
        while selector.get_map():
            if not (events := selector.select(_PATIENCE_S)):
                raise CannotMeasure(f"A server gave no answer in {_PATIENCE_S} s.")
            for key, _ in events:
                client = key.data
                client.reply += _receive(client.connection)
                if not endpoint.is_whole(client.reply):
                    continue
                now = time.perf_counter()
                questions.append(client.text)
                replies.append(client.reply)
                if client.calls > 1:
                    latencies.append(now - client.sent_at)
                if now - start < seconds or client.calls == 1:
                    call(client)
                else:
                    selector.unregister(client.connection)
    return Load(now - start, questions, list(map(endpoint.decode, replies)), latencies)


def ask(endpoint: Endpoint, connection: socket.socket, text: str) -> Any:
    connection.settimeout(_PATIENCE_S)
    connection.sendall(endpoint.encode(text))
    reply = b""
    while not endpoint.is_whole(reply):
        reply += _receive(connection)
    return endpoint.decode(reply)


def _receive(connection: socket.socket) -> bytes:
    if not (data := connection.recv(1 << 16)):
        raise CannotMeasure("A server hung up in the middle of a call.")
    return data
