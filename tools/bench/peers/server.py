"""mosec around one runtime. It answers `{"text": ...}` at /inference.

Usage: python -m tools.bench.peers.server RUNTIME MODEL WORKERS THREADS BATCH [MOSEC'S FLAGS]
"""

import sys
from pathlib import Path
from typing import Any

from mosec import Server, Worker

from tools.bench.peers.runtimes import RUNTIMES

_WAIT_MS = 1  # The least it allows. Waiting clients have queued by then; its default is 10.


class Inference(Worker):  # type: ignore[misc]
    def __init__(self) -> None:
        super().__init__()
        name, model, _, threads = sys.argv[1:5]  # A spawned worker has its parent's arguments.
        self._runtime = RUNTIMES[name](Path(model), int(threads))

    def forward(self, data: Any) -> Any:
        if isinstance(data, dict):  # Batching is off.
            return self._runtime([data["text"]])[0]
        return self._runtime([request["text"] for request in data])


if __name__ == "__main__":
    workers, _, batch = map(int, sys.argv[3:6])
    server = Server()
    server.append_worker(Inference, num=workers, max_batch_size=batch, max_wait_time=_WAIT_MS)
    server.run()
