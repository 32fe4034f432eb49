"""The built-in model knows the language of web text, and says so when it does not."""

import pytest

from targets import memory_image
from targets.executor import LoadOptions
from tools.language_web import development_rows, held_out_rows, tally
from tools.train_language import BUILT_IN

ROWS = development_rows()


@pytest.fixture(scope="module")
def classify():
    return memory_image.load(BUILT_IN, LoadOptions()).classify


def score(classify, rows):
    return tally(rows, classify([row.text for row in rows]))


def test_the_held_out_web_texts_meet_the_bars(classify, reference_data):
    result = score(classify, held_out_rows())
    assert result.rows == 80
    assert result.right >= 68
    assert result.confidently_wrong <= 2


@pytest.mark.parametrize("kind", sorted({row.kind for row in ROWS}))
def test_no_kind_of_text_is_a_weakness(classify, kind):
    result = score(classify, [row for row in ROWS if row.kind == kind])
    assert result.right >= 0.85 * result.rows


def test_it_is_usually_confident_and_then_nearly_always_right(classify):
    result = score(classify, [row for row in ROWS if row.expected != "und"])
    assert result.confident >= 0.85 * result.rows
    assert result.confidently_wrong <= 0.015 * result.confident


def test_a_link_changes_no_score(classify):
    (plain,) = classify(["Mira esto"])
    (linked,) = classify(["<b>Mira</b> esto https://example.com/the-best-of-the-week @the_editor"])
    assert linked.scores.tolist() == plain.scores.tolist()
