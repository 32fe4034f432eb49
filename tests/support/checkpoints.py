"""What the tests of Hugging Face folders share."""

from contextlib import ExitStack, contextmanager

import numpy as np

from guide import ModelFileNotAvailable
from guide._hub import HubModel, downloaded
from tests.support.prerequisites import require
from tools.record_checkpoints import QUERIES, TEXTS


def answers(executor, task):
    """In the form in which they are recorded."""
    if task == "embed":
        return executor.embed(TEXTS)
    if task == "rerank":
        return np.array([executor.rerank(query, TEXTS) for query in QUERIES])
    return np.array([result.scores for result in executor.classify(TEXTS)])


@contextmanager
def real_model(name, revision=None):
    with ExitStack() as stack:
        try:
            folder = stack.enter_context(downloaded(HubModel(name, revision), print))
        except ModelFileNotAvailable as error:
            require(False, error.message)
        yield folder
