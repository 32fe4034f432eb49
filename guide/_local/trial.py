"""A model's first load on this machine, which happens in a worker, as it does for the daemon.

Some bad files abort the runtime, which would end the caller's process, and preparing a model takes
more memory than a process gives back.
"""

import asyncio
import hashlib
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

from guide._lifecycle.versions import ExecutorInfo, RunOptions
from guide._local.shared_store import Snapshot
from guide._settings.model import DaemonSettings
from guide._version import __version__
from guide._worker.loading import UNTUNED_NOTE, LoadOrder, TryAgain, try_out


def order_after_trial(snapshot: Snapshot, options: RunOptions) -> LoadOrder:
    """How to load the model in this process. Raises Refused, Incomplete or OSError."""
    order = LoadOrder(
        folder=snapshot.folder,
        prepared_folder=snapshot.prepared_folder,
        options=options,
        is_trial=True,
        timeout=DaemonSettings().load_timeout_seconds,
    )
    key = hashlib.sha256(repr((options, __version__)).encode()).hexdigest()[:16]
    passed = snapshot.prepared_folder / f"passed-{key}"
    # Of many processes that start together, one does the work.
    with snapshot.turn():
        if not passed.exists():
            try:
                profile = _try_in_worker(order)
            except TryAgain:  # No worker starts where Python is embedded in another program.
                return order
            if UNTUNED_NOTE in profile.notes:
                return replace(order, is_trial=False, prepared_folder=None)
            passed.touch()
    return replace(order, is_trial=False)


def _try_in_worker(order: LoadOrder) -> ExecutorInfo:
    # The caller's thread may be running an event loop, as a notebook's is.
    thread = ThreadPoolExecutor(1)
    try:
        return thread.submit(asyncio.run, try_out(order)).result()
    finally:
        thread.shutdown(wait=False)  # Ctrl-C should not have to wait.
