import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from targets.ranking import top_k


@settings(max_examples=100, derandomize=True)
@given(st.integers(1, 9), st.integers(1, 40), st.integers(0, 9), st.booleans())
def test_the_best_come_first_ties_keep_their_order_and_nan_is_last(rows, width, k, is_finite):
    values = [0, 1, 2, -3] if is_finite else [0, 1, np.inf, -np.inf, np.nan]
    scores = np.random.default_rng(width).choice(np.float32(values), (rows, width))

    def ranked(row):
        numbers = sorted(np.flatnonzero(~np.isnan(row)), key=lambda place: -row[place])
        return [*numbers, *np.flatnonzero(np.isnan(row))][: k or None]

    assert top_k(scores, k).tolist() == list(map(ranked, scores))
    assert top_k(scores[0], k).tolist() == ranked(scores[0])
