import platform
import re
import shutil
import subprocess
import sys
import threading

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from targets import agreement
from targets.runtimes.litert.session import recording
from targets.tflite.bert.scorer import CompactScorer
from targets.tflite.bert.shortening.layout import Layout
from targets.tflite.bert.tuning import choose_lengths
from targets.tflite.edit.builder import GraphBuilder
from targets.tflite.edit.graph import UnsupportedGraph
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


@pytest.fixture
def padded_only(monkeypatch):
    """Tunes as if the model were too unusual for a compact graph. Gives the note on that."""

    def refuse(*arguments):
        raise UnsupportedGraph("it is unusual")

    monkeypatch.setattr("targets.tflite.bert.tuning.compact", refuse)
    return "No compact graph: it is unusual."


def test_hidden_size_equal_to_the_length_is_right_and_shortened(serve, padded_only):
    notes = assert_tuned_agrees(serve, bert_classifier(length=128, hidden=128), 128)
    lengths = "8, 16, 32, 64, 128"
    assert notes == f"Tuned graphs serve texts of up to {lengths} tokens. {padded_only}"


def test_hidden_size_equal_to_the_length_is_right_and_compact(serve):
    notes = assert_tuned_agrees(serve, bert_classifier(length=128, hidden=128), 128)
    assert notes == "A compact graph serves texts of up to 128 tokens."


@pytest.mark.parametrize("step", [variants.positions_from_shape, variants.int8_positions])
def test_position_tables_reach_the_compact_graph(serve, step):
    notes = assert_tuned_agrees(serve, variants.bert_with(step), variants.N)
    assert notes == "A compact graph serves texts of up to 16 tokens."


def test_compact_graph_runs_on_the_built_in_kernels(serve):
    notes = serve(bert_classifier(), tuned=True, delegate="none").notes
    assert notes == ["A compact graph serves texts of up to 32 tokens."]


@pytest.mark.parametrize("keys_first", [False, True])
@pytest.mark.parametrize("by", ["SPLIT", "SLICE", "UNPACK"])
def test_unrolled_attention_reaches_the_compact_graph(serve, by, keys_first):
    notes = assert_tuned_agrees(serve, variants.unrolled_bert(by, keys_first), variants.N)
    assert notes == "A compact graph serves texts of up to 16 tokens."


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
def test_converters_spellings_are_shortened(serve, step, padded_only):
    notes = assert_tuned_agrees(serve, variants.bert_with(step), variants.N)
    assert notes == f"Tuned graphs serve texts of up to 8, 16 tokens. {padded_only}"


def test_graph_that_reads_the_next_token_keeps_a_spare_slot(serve):
    notes = assert_tuned_agrees(serve, variants.bert_with(variants.neighbouring_tokens), variants.N)
    assert notes.startswith("Tuned graphs serve texts of up to 7, 16 tokens. No compact graph")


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
    cut, join = Layout.cut, GraphBuilder.concatenate
    monkeypatch.setattr(Layout, "cut", lambda self, values, by: cut(self, np.flip(values), by))
    monkeypatch.setattr(
        GraphBuilder, "concatenate", lambda s, parts, axis: join(s, parts[::-1], axis)
    )
    notes = assert_tuned_agrees(serve, bert_classifier(), 32)
    assert notes.count("disagrees") >= 2
    assert "serve" not in notes


def test_each_text_runs_on_the_shortest_graph_that_takes_it(serve):
    executor = serve(variants.bert_with(variants.merged_axes), tuned=True)
    with recording() as runs:
        for tokens in (3, 8, 9, 13):
            executor.classify([text_of(tokens)])
    assert [run.inputs[0].size for run in runs] == [8, 8, 16, 16]


@pytest.mark.skipif(platform.machine() != "x86_64", reason="Other CPUs' kernels round otherwise")
@pytest.mark.parametrize("version", ["v1", "v5"])
def test_short_texts_get_the_delivered_graphs_very_scores(reference_data, serve, version):
    model = (reference_data / "topics" / version / "model.tflite").read_bytes()
    # BATCH_MATMUL moves the first by 0.09.
    texts = ["idiva slot live", *(text_of(tokens) for tokens in range(2, 17))]
    tuned, plain = serve(model, tuned=True).classify(texts), serve(model).classify(texts)
    assert [each.scores.tolist() for each in tuned] == [each.scores.tolist() for each in plain]


def test_no_caller_pays_for_a_graphs_first_run(serve):
    with recording() as while_loading:
        executor = serve(variants.bert_with(variants.merged_axes), tuned=True)
    with recording() as for_callers:
        for tokens in range(2, 17):
            executor.classify([text_of(tokens)])
    assert len(for_callers) == 15
    assert {run.session for run in for_callers} <= {run.session for run in while_loading}


def test_kernels_that_share_no_batches_keep_their_threads(serve):
    assert serve(bert_classifier(), tuned=True, num_threads=3, weight_cache=True).num_threads == 3


def test_answer_never_depends_on_batch_mates_or_threads(reference_data, serve):
    model = (reference_data / "topics/v5/model.tflite").read_bytes()
    executor = serve(model, tuned=True, usable_cpus=3)
    random = np.random.default_rng(0)
    words = ["news", "shop", "com", "bbc", "uk", "game", "bank", "x"]
    texts = [" ".join(random.choice(words, count)) for count in random.integers(1, 24, 300)]
    for text, answer in zip(texts, executor.classify(texts), strict=True):
        assert answer.scores.tolist() == executor.classify([text])[0].scores.tolist()


@pytest.mark.parametrize(("num_threads", "expected"), [(None, 2), (1, 1)])
def test_long_batch_uses_every_core_and_leaves_no_thread(serve, monkeypatch, num_threads, expected):
    executor = serve(bert_classifier(), tuned=True, usable_cpus=2, num_threads=num_threads)
    together, seen, score_all = threading.Barrier(expected), set(), CompactScorer.score_all

    def meet_once(scorer, texts):
        if threading.current_thread() not in seen:
            seen.add(threading.current_thread())
            together.wait(timeout=30)
        return score_all(scorer, texts)

    monkeypatch.setattr(CompactScorer, "score_all", meet_once)
    executor.classify([text_of(8)] * 200)
    assert executor.num_threads == len(seen) == expected
    assert [thread for thread in seen if thread.is_alive()] == [threading.current_thread()]


def test_graphs_open_after_the_cache_is_cleared(serve, tmp_path):
    model = variants.bert_with(variants.merged_axes)
    texts = [text_of(tokens) for tokens in range(2, 17)] * 20
    expected = [answer.scores for answer in serve(model).classify(texts)]
    executor = serve(model, tuned=True, usable_cpus=2)
    shutil.rmtree(tmp_path)
    np.testing.assert_allclose([a.scores for a in executor.classify(texts)], expected, atol=1e-4)


def test_large_models_get_fewer_graphs():
    assert choose_lengths(0, 128, 25 << 20) == [16, 32, 64]
    assert choose_lengths(16, 128, 25 << 20) == [32, 64]
    assert choose_lengths(0, 512, 400 << 20) == [32]


def test_second_load_neither_tunes_nor_imports_the_schema(tmp_path):
    (tmp_path / "model").mkdir()
    (tmp_path / "model" / "model.tflite").write_bytes(bert_classifier())
    script = """if True:
        import pathlib, sys
        from targets import executor, families
        root = pathlib.Path(sys.argv[1])
        model = families.load(root / "model", executor.LoadOptions(prepared_folder=root / "cache"))
        print(model.notes[0].split()[1], "ai_edge_litert.schema_py_generated" in sys.modules)
    """
    command = [sys.executable, "-c", script, tmp_path]
    outputs = [subprocess.check_output(command, text=True) for _ in range(2)]
    assert outputs == ["compact True\n", "compact False\n"]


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
