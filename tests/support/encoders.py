"""Compares answers with those that `tools.record_encoders` recorded."""

import json

import numpy as np

from tests.support.checkpoints import answers
from tools.record_encoders import (
    RECORDING,
)
from tools.record_pipelines import PAIRS

RECORDED = json.loads(RECORDING.read_text())


def assert_close(actual, expected):
    tolerance = 1e-4 * max(1, np.abs(expected).max())
    np.testing.assert_allclose(actual, expected, rtol=0, atol=tolerance)


def assert_recorded(executor, task, recorded, step=1):
    assert_close(answers(executor, task)[:, ::step], recorded["answers"])
    if task == "classify":
        for (text, second), expected in zip(PAIRS, recorded["pairs"], strict=True):
            if executor.features.entail and len(second) > 2000:
                continue  # transformers cuts such a hypothesis, and we refuse it.
            (pair,) = executor.features.classify_pairs([text], second)
            assert_close(pair.scores, [expected[label] for label in pair.labels])
