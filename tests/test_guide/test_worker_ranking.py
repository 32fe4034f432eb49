"""Ranking a batch as one matrix gives what ranking each text would."""

import json
from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from guide._worker.answers.classify import answer
from targets.executor import Classification

SCORES = np.float32([0, 1, -2, 0.25, 0.1, 1e-30, 123456792, 3e20])


def outcomes(results, top_k):
    model = SimpleNamespace(capabilities={"classify": lambda texts: results})
    return [json.loads(item) for item in answer(model, [], top_k=top_k)]


@settings(max_examples=50)
@given(st.lists(st.sampled_from([1, 30, 30, 30]), max_size=20), st.integers(0, 6))
def test_best_come_first_and_ties_keep_the_models_order(sizes, top_k):
    random = np.random.default_rng(0)
    labels = {size: [f"é%s{index}" for index in range(size)] for size in sizes}
    results = [Classification(labels[size], random.choice(SCORES, size)) for size in sizes]
    for result, outcome in zip(results, outcomes(results, top_k), strict=True):
        expected = sorted(zip(result.labels, result.scores, strict=True), key=lambda pair: -pair[1])
        found = [(item["label"], np.float32(item["score"])) for item in outcome["categories"]]
        assert found == expected[: top_k or None]
        assert all(isinstance(item["score"], float) for item in outcome["categories"])


@pytest.mark.parametrize("copies", [1, 20])
def test_a_score_that_is_no_number_fails_only_its_own_text(copies):
    results = [Classification("ab", np.float32([value, 0])) for value in (np.nan, 1)]
    assert ["error" in outcome for outcome in outcomes(results * copies, 1)] == [
        True,
        False,
    ] * copies


@settings(max_examples=50)
@given(st.integers(0, 9), st.booleans(), st.booleans(), st.sampled_from([0.5, np.nan, -np.inf]))
def test_a_lone_text_is_encoded_as_in_a_batch(top_k, truncated, unreliable, last_score):
    scores = np.append(SCORES, np.float32(last_score))
    result = Classification("abcdefgh%", scores, truncated, unreliable)
    model = SimpleNamespace(capabilities={"classify": lambda texts: [result] * len(texts)})
    alone, together = (answer(model, ["a"] * count, top_k=top_k) for count in (1, 30))
    assert together == alone * 30
    outcome = json.loads(alone[0])
    if np.isfinite(last_score):
        assert ("truncated" in outcome, "unreliable" in outcome) == (truncated, unreliable)
    else:
        assert outcome["error"] == "Unknown"
