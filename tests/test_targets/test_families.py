"""What loads, with which settings, and why the rest is refused."""

import numpy as np
import pytest
from ai_edge_litert import schema_py_generated as schema

from targets.errors import IncompleteModel, InvalidModel
from targets.executor import LoadOptions
from targets.families import load
from targets.runtimes.litert import session
from targets.runtimes.litert.select_kernels import select_kernels
from targets.tflite.edit.builder import GraphBuilder
from targets.tflite.edit.graph import options
from targets.tflite.format.metadata import TokenizerKind
from tools import tiny_models as tiny
from tools.tiny_models import pack_bert, pack_word_vectors

BERT = tiny.bert_classifier()
WORD_VECTORS = tiny.word_vector_classifier()
VOCABULARY = tiny.BERT_VOCABULARY


def scores(executor, text="hello world"):
    return executor.classify([text])[0].scores.tolist()


def with_inputs(*shapes, dtype=np.int32):
    build = GraphBuilder()
    inputs = [build.input("input", shape, dtype) for shape in shapes]
    return pack_bert(build.finish(build.op("CAST", inputs[:1], shapes[0])), VOCABULARY, None)


REFUSALS = {
    "is empty": b"",
    "not a model in a known format": b"some notes",
    "web page": b"<!DOCTYPE html>",
    "truncated or damaged: its graph": BERT[:100],
    "truncated or damaged: the zip": BERT[:-10],
    "CRC": BERT.replace(b"hello\n", b"jello\n"),
    "has 3 labels, but the model gives 2": pack_bert(tiny.bert_graph(), VOCABULARY, "abc"),
    "has 1 labels": pack_word_vectors(tiny.word_vector_graph(), tiny.WORD_VOCABULARY, "a"),
    "metadata is lost or damaged": BERT.replace(b"TFLITE_METADATA", b"TFLITE_METADAT?"),
    "SentencePiece": pack_bert(
        tiny.bert_graph(), VOCABULARY, "ab", tokenizer=TokenizerKind.SENTENCEPIECE
    ),
    "vocabulary that it was trained with": pack_bert(tiny.bert_graph(), [*VOCABULARY, "x1"], "ab"),
    "empty or not packed": pack_bert(tiny.bert_graph(), [], "ab"),
    "inputs are float32": with_inputs((1, 8), (1, 8), (1, 8), dtype=np.float32),
    "the same L": with_inputs((1, 8), (1, 8), (1, 9)),
    "Export it with three": with_inputs((1, 8), (1, 8)),
    "include <PAD>": pack_word_vectors(tiny.word_vector_graph(), ["word"], "ab"),
    "pattern is not supported": pack_word_vectors(
        tiny.word_vector_graph(), tiny.WORD_VOCABULARY, "ab", pattern="[[:space:]]"
    ),
}


@pytest.mark.parametrize("cause", REFUSALS)
def test_refusal_names_the_file_and_the_cause(serve, cause):
    with pytest.raises(InvalidModel, match=rf"^model\.tflite.*{cause}"):
        serve(REFUSALS[cause])


@pytest.mark.parametrize("model", [BERT, WORD_VECTORS], ids=["bert", "word vectors"])
def test_no_cut_copy_loads(serve, model):
    for size in [*range(0, len(model), 151), *range(len(model) - 30, len(model))]:
        with pytest.raises(InvalidModel):
            serve(model[:size])


def test_model_is_found_by_content_and_must_be_alone(tmp_path):
    (tmp_path / "model-info.pb").write_bytes(b"\x08\x0f")
    with pytest.raises(InvalidModel, match="no model file"):
        load(tmp_path, LoadOptions())
    (tmp_path / "notes.tflite").write_text("notes")
    (tmp_path / "one.onnx").write_bytes(BERT)
    assert load(tmp_path, LoadOptions()).name == "BertModelExecutor"
    (tmp_path / "two").write_bytes(WORD_VECTORS)
    with pytest.raises(InvalidModel, match=r"2 models \(one.onnx, two\)"):
        load(tmp_path, LoadOptions())


def test_paddle_weights_wait_for_their_program(tmp_path):
    (tmp_path / "det.pdiparams").write_bytes(bytes(64))
    with pytest.raises(IncompleteModel, match=r"^waiting for det\.pdmodel"):
        load(tmp_path, LoadOptions())
    (tmp_path / "det.pdmodel").write_text("<html>")
    with pytest.raises(InvalidModel, match="web page"):
        load(tmp_path, LoadOptions())


def test_reordered_int64_inputs_give_the_same_answer(serve):
    graph = tiny.bert_graph()
    graph.subgraph.inputs.reverse()
    for tensor in graph.subgraph.inputs:
        graph.tensors[tensor].type = schema.TensorType.INT64
    model = pack_bert(graph, VOCABULARY, "ab", input_names=["mask", "segment_ids", "ids"])
    assert scores(serve(model, tuned=True)) == pytest.approx(scores(serve(BERT)), abs=1e-5)


def test_one_unknown_name_makes_all_inputs_go_by_position(serve):
    model = pack_bert(tiny.bert_graph(), VOCABULARY, "ab", input_names=["mask", "other", "ids"])
    assert scores(serve(model)) == scores(serve(BERT))


def test_quantised_scores_are_scaled(serve):
    build = GraphBuilder()
    build.graph = graph = tiny.bert_graph()
    output = build.op("QUANTIZE", graph.subgraph.outputs, (1, 2), dtype=np.int8)
    parameters = graph.tensors[output].quantization = schema.QuantizationParametersT()
    parameters.scale, parameters.zeroPoint = [1 / 256], [-128]
    executor = serve(pack_bert(build.finish(output), VOCABULARY, "ab"))
    assert scores(executor) == pytest.approx(scores(serve(BERT)), abs=1 / 256)


def test_dynamic_graph_is_capped_where_its_positions_end(serve):
    build = GraphBuilder()
    inputs = tiny.bert_inputs(build, 1)
    for tensor in inputs:
        build.graph.tensors[tensor].shapeSignature = [1, -1]
    running = options("Cumsum", exclusive=True)
    positions = build.op("CUMSUM", [inputs[2], build.ints(1)], (1, 1), running, np.int32)
    count = build.reduce("SUM", build.gather(build.floats(np.ones(20)), positions), 1)
    executor = serve(pack_bert(build.finish(count), VOCABULARY, ["tokens"]))
    answers = executor.classify(["a " * 19, "a", "a " * 18])
    assert [(a.scores[0], a.truncated) for a in answers] == [(20, True), (3, False), (20, False)]


def test_graph_that_takes_the_text_itself(serve):
    build = GraphBuilder()
    text = build.input("INPUT", (1,), bytes)
    same = build.op("EQUAL", [text, text], (1,), dtype=bool)
    assert scores(serve(build.finish(same).serialise()), "café") == [1]


@pytest.mark.parametrize("model", [BERT, WORD_VECTORS], ids=["bert", "word vectors"])
def test_users_labels_replace_the_models_own(serve, model):
    assert serve(model, labels=["x", "y"]).classify(["hi"])[0].labels == ("x", "y")
    with pytest.raises(InvalidModel, match=r"guide\.toml has 1 labels"):
        serve(model, labels=["x"])


def test_settings_in_use_are_reported(serve):
    chosen = serve(WORD_VECTORS, usable_cpus=8)
    assert (chosen.delegate, chosen.num_threads, chosen.notes) == ("xnnpack", 1, [])
    plain = serve(WORD_VECTORS, delegate="none", num_threads=2)
    assert (plain.delegate, plain.num_threads) == ("none", 2)
    wishful = serve(WORD_VECTORS, delegate="gpu", precision="fp16")
    assert wishful.delegate == "xnnpack"
    assert ["not available" in note for note in wishful.notes] == [True, True, True]


@pytest.mark.parametrize(("cpus", "threads"), [(2, 2), (16, 4)])
def test_large_models_get_a_thread_pool(cpus, threads):
    _, kernels, _ = select_kernels(lambda _: None, 100 << 20, LoadOptions(usable_cpus=cpus))
    assert kernels.num_threads == threads


def test_model_that_xnnpack_rejects_runs_on_built_in_kernels(serve, monkeypatch):
    class Rejecting(session.Interpreter):
        def __init__(self, **settings):
            if settings["experimental_op_resolver_type"] == session.OpResolverType.AUTO:
                raise RuntimeError("failed to prepare")
            super().__init__(**settings)

    expected = scores(serve(BERT))
    monkeypatch.setattr(session, "Interpreter", Rejecting)
    executor = serve(BERT, tuned=True)
    assert executor.delegate == "none"
    assert "XNNPACK rejected the model (failed to prepare)" in executor.notes[0]
    assert scores(executor) == pytest.approx(expected, abs=1e-4)


def test_generated_models_do_what_their_users_rely_on(serve):
    spam = serve(tiny.keyword_classifier({"ham": ["lunch"], "spam": ["prize", "won"]}))
    answers = spam.classify(["You WON a prize!", "Lunch?"])
    assert [each.labels[each.scores.argmax()] for each in answers] == ["spam", "ham"]
    assert scores(serve(tiny.bert_classifier(seed=1))) != scores(serve(BERT))
    assert np.isnan(scores(serve(tiny.word_vector_classifier(nan=True)))).all()
