"""Looking at, and holding up, the processes that a test has started."""

import os
import signal
from contextlib import contextmanager, suppress

import psutil


def is_gone(pid):
    try:
        return psutil.Process(pid).status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def worker_of(daemon, target="spam"):
    daemon.client.classify(target, "load")
    return daemon.status(target).pid


@contextmanager
def frozen(pid):
    os.kill(pid, signal.SIGSTOP)
    try:
        yield
    finally:
        with suppress(ProcessLookupError):
            os.kill(pid, signal.SIGCONT)


def round_trips(daemon):
    """Returns once the daemon has read what other connections sent before."""
    daemon.client.get_status()
    daemon.client.get_status()
