"""Small models and deliveries, and ways to ask which one answers."""

import io
import threading
import zipfile
from contextlib import contextmanager
from functools import cache

from guide import GuideError
from model_cache.protos.chrome_pb2 import ModelInfo
from tools.home import wait_for
from tools.tiny_models import word_vector_classifier


@cache
def model(mark):
    """A model that loads quickly, and whose labels tell it from every other."""
    return word_vector_classifier(labels=(f"{mark}:a", f"{mark}:b"))


def mark_of(result):
    return result.categories[0].label.partition(":")[0]


def answering(daemon, target="spam"):
    """The mark of the model that answers now."""
    return mark_of(daemon.client.classify(target, "some text"))


def wait_until_answering(daemon, mark, target="spam"):
    wait_for(lambda: (status := daemon.status(target)) and status.version)
    wait_for(lambda: answering(daemon, target) == mark)


def wait_for_problem(daemon, words, target="spam"):
    return daemon.wait_until(target, lambda status: words in (status.problem or ""))


def zipped(members):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return buffer.getvalue()


def model_info(*, files=(), **fields):
    listed = [ModelInfo.File(file_path=name.encode()) for name in files]
    return ModelInfo(additional_files=listed, **fields).SerializeToString()


@contextmanager
def steady_calls(daemon, target="spam", clients=2):
    """Calls without pause, none of which may fail. Yields the (version, mark) pairs seen."""
    seen, failures, is_over = set(), [], threading.Event()

    def call():
        while not is_over.wait(0.005):
            try:
                result = daemon.client.classify(target, "some text")
                seen.add((result.version, mark_of(result)))
            except GuideError as error:
                failures.append(error)

    threads = [threading.Thread(target=call) for _ in range(clients)]
    for thread in threads:
        thread.start()
    try:
        wait_for(lambda: seen or failures)
        yield seen
    finally:
        is_over.set()
        for thread in threads:
            thread.join()
    assert failures == []
