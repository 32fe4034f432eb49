import re
import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from targets import agreement
from targets.bert.scorer import Scorer
from targets.bert.short_graphs import choose_lengths
from targets.bert.shortening.layout import Layout
from tests.test_targets import bert_variants as variants
from tools.tiny_models import bert_classifier


def text_of(tokens):
    return " ".join(np.random.default_rng(tokens).choice(list("abcdefgh"), tokens - 2)) + " "


def assert_tuned_agrees(serve, model, length):
    """Compares the two paths at every token count. Returns the tuned one's notes."""
    texts = [text_of(tokens) for tokens in range(length + 1, 1, -1)]
    tuned, plain = serve(model, tuned=True), serve(model)
    for text, answer in zip(texts, tuned.classify(texts), strict=True):
        assert answer.scores == pytest.approx(plain.classify([text])[0].scores, abs=1e-4)
        assert answer.truncated == (text == texts[0])
    return " ".join(tuned.notes)


def test_hidden_size_equal_to_the_length_is_right_and_shortened(serve):
    notes = assert_tuned_agrees(serve, bert_classifier(length=128, hidden=128), 128)
    assert notes == "Tuned graphs serve texts of up to 8, 12, 16, 24, 32, 64, 128 tokens."


@pytest.mark.parametrize(
    "step",
    [
        variants.positions_from_shape,
        variants.int8_positions,
        variants.one_constant_for_positions_and_features,
        variants.merged_axes,
        variants.one_hot,
        variants.tiled_mask,
        variants.broadcast_mask,
        variants.ellipsis_and_new_axis,
        variants.filled,
        variants.split_and_joined,
        variants.previous_token,
    ],
)
def test_converters_spellings_are_shortened(serve, step):
    notes = assert_tuned_agrees(serve, variants.bert_with(step), variants.N)
    assert notes == "Tuned graphs serve texts of up to 8, 12, 16 tokens."


def test_graph_that_reads_the_next_token_keeps_a_spare_slot(serve):
    notes = assert_tuned_agrees(serve, variants.bert_with(variants.neighbouring_tokens), variants.N)
    assert notes == "Tuned graphs serve texts of up to 7, 11, 16 tokens."


@pytest.mark.parametrize(
    ("step", "why"),
    [
        (variants.unmasked_mean, "disagrees with the delivered graph"),
        (variants.last_slot, "beyond the shorter length"),
        (variants.reversed_tokens, "REVERSE_V2"),
    ],
)
def test_delivered_graph_serves_where_shortening_would_be_wrong(serve, step, why):
    notes = assert_tuned_agrees(serve, variants.bert_with(step), variants.N)
    assert why in notes
    assert not re.search("up to (?!16 tokens)[0-9]+[, ]", notes)  # None but the delivered length.


def test_guard_catches_a_faulty_rewrite(serve, monkeypatch):
    cut = Layout.cut
    monkeypatch.setattr(Layout, "cut", lambda self, values, by: cut(self, np.flip(values), by))
    notes = assert_tuned_agrees(serve, bert_classifier(), 32)
    assert "disagrees" in notes
    assert "Tuned graphs serve" not in notes


def test_each_text_runs_on_the_shortest_graph_that_takes_it(serve, monkeypatch):
    executor, used, score = serve(bert_classifier(), tuned=True), [], Scorer.score
    monkeypatch.setattr(Scorer, "score", lambda s, ids: used.append(s.length) or score(s, ids))
    executor.classify([text_of(tokens) for tokens in (3, 8, 9, 24, 25)])
    assert used == [8, 8, 12, 24, 32]


def test_large_models_get_fewer_graphs():
    assert choose_lengths(128, 25 << 20) == [16, 32, 64]
    assert choose_lengths(512, 400 << 20) == [32]


def test_second_load_neither_tunes_nor_imports_the_schema(tmp_path):
    (tmp_path / "model").mkdir()
    (tmp_path / "model" / "model.tflite").write_bytes(bert_classifier())
    script = """if True:
        import pathlib, sys
        from targets import executor, families
        root = pathlib.Path(sys.argv[1])
        model = families.load(root / "model", executor.LoadOptions(prepared_folder=root / "cache"))
        print(model.notes[0].split()[0], "ai_edge_litert.schema_py_generated" in sys.modules)
    """
    command = [sys.executable, "-c", script, tmp_path]
    outputs = [subprocess.check_output(command, text=True) for _ in range(2)]
    assert outputs == ["Tuned True\n", "Tuned False\n"]


@given(st.lists(st.tuples(st.integers(1, 4), st.booleans()), min_size=1, max_size=4))
def test_cutting_a_flattened_tensor_equals_slicing_its_axes(axes):
    layout = Layout(tuple(4 if is_sequence else size for size, is_sequence in axes))
    for axis, (_, is_sequence) in enumerate(axes):
        if is_sequence:
            layout.add_sequence(axis)
    values = np.arange(np.prod(layout.shape)).reshape(layout.shape)
    expected = values[tuple(slice(3 if is_sequence else None) for _, is_sequence in axes)]
    assert layout.viewed_as(values.size).cut(values, by=1).tolist() == expected.ravel().tolist()


@pytest.mark.parametrize(
    ("tolerance", "errors", "agrees"),
    [
        (agreement.FLOAT, [0, 0, 9e-5], True),
        (agreement.FLOAT, [0, 0, 2e-4], False),
        (agreement.QUANTISED, [0, 0, 0.04], True),
        (agreement.QUANTISED, [0, 0, 0.06], False),
        (agreement.QUANTISED, [0, 0.002, 0.002], False),
        (agreement.QUANTISED, [0, 0, np.nan], False),
    ],
)
def test_tolerances(tolerance, errors, agrees):
    actual = [np.array([0, 0, error]) for error in errors]
    assert (tolerance.violation([np.zeros(3)] * 3, actual) is None) == agrees
