"""Any TFLite file, through Run."""

import numpy as np
import pytest
from ai_edge_litert import schema_py_generated as schema
from ai_edge_litert.interpreter import Interpreter

from guide.tflite import ModelWriter
from targets.errors import InvalidInput, InvalidModel
from targets.runtimes.litert import Kernels
from targets.runtimes.litert.session import LiteRtSession
from targets.tensors import Tensor
from targets.tflite.edit.graph import Graph, options
from tools import tiny_models as tiny
from tools.tiny_models import RandomBuilder, pack_bert, pack_word_vectors

UNKNOWN_OPERATORS = {
    "custom_sinh.bin",
    "multi_add_flex.bin",
    "sparse_tensor.bin",
    "test_custom_node_with_init_data.bin",
    "with_metadata.bin",
}
ABORTS_THE_PROCESS = "blockwise_quantized.tflite"
ROW = np.ones((1, 8), np.float32)


@pytest.fixture
def graph(serve, reference_data):
    def graph(name, **options):
        return serve((reference_data / "tflite/graphs" / name).read_bytes(), **options)

    return graph


def values(outputs):
    return {each.name: each.array.tolist() for each in outputs}


def test_every_real_graph_gives_litert_s_own_answer_on_every_call(graph, reference_data):
    paths = sorted((reference_data / "tflite/graphs").iterdir())
    runnable = [p for p in paths if p.name not in {*UNKNOWN_OPERATORS, ABORTS_THE_PROCESS}]
    assert len(runnable) == 23
    for path in runnable:
        executor = graph(path.name)
        inputs = executor.probe_inputs()
        fresh = Interpreter(str(path))
        fresh.allocate_tensors()
        for details, tensor in zip(fresh.get_input_details(), inputs, strict=True):
            fresh.set_tensor(details["index"], tensor.array)
        fresh.invoke()
        expected = [fresh.get_tensor(d["index"]).tolist() for d in fresh.get_output_details()]
        for _ in range(2):  # The LSTMs would answer otherwise if they kept their state.
            assert list(values(executor.run(inputs)).values()) == expected, path.name


@pytest.mark.parametrize("name", sorted(UNKNOWN_OPERATORS))
def test_unknown_operator_is_refused(graph, name):
    with pytest.raises(InvalidModel, match="built-in operators only"):
        graph(name)


def test_resource_variable_starts_afresh(serve, reference_data):
    """The graph multiplies by a variable. Here it also stores the product there."""
    graph = Graph.parse((reference_data / "tflite/graphs/call_once_mul.bin").read_bytes())
    (handle,) = next(op.outputs for op in graph.operators if graph.kind(op) == "VAR_HANDLE")
    graph.add_operator("ASSIGN_VARIABLE", [handle, *graph.subgraph.outputs], [])
    model, x = graph.serialise(), np.array(7, np.float32)

    def answer(session):
        session.run([x])
        return session.read_all()[0]

    kept = LiteRtSession(model, Kernels())
    assert [answer(kept), answer(kept)] == [14, 98]
    executor = serve(model)
    assert [executor.run([Tensor(x)])[0].array for _ in range(2)] == [14, 14]


@pytest.mark.parametrize("weight_cache", [False, True])
def test_signatures_and_resizing(graph, weight_cache):
    executor = graph("multi_signatures.bin", tuned=True, weight_cache=weight_cache)
    for size in (3, 1, 2):
        x = np.arange(size, dtype=np.float32)
        assert values(executor.run([Tensor(x, "x")], "add")) == {"output_0": list(x + 2)}
        assert values(executor.run([Tensor(x)], "sub")) == {"output_0": list(x - 3)}
    with pytest.raises(InvalidInput, match=r"no signature 'mul'\. The model has add, sub"):
        executor.run([Tensor(x)], "mul")
    with pytest.raises(InvalidInput, match="is empty"):
        executor.run([Tensor(x[:0])])


def test_inputs_answer_to_both_of_their_names(graph):
    executor = graph("reverse_signature_model.bin")
    by_signature = executor.run([Tensor(2 * ROW, "x"), Tensor(3 * ROW, "y")], "serving_default")
    assert values(by_signature) == {"prod": [[6] * 8], "sum": [[5] * 8]}
    mixed = executor.run([Tensor(2 * ROW, "x"), Tensor(3 * ROW, "serving_default_y:0")])
    assert list(values(mixed).values()) == [[[5] * 8], [[6] * 8]]


@pytest.mark.parametrize(
    "inputs",
    [
        [],
        [Tensor(ROW), Tensor(ROW.astype(np.float64))],
        [Tensor(ROW), Tensor(ROW.T)],
        [Tensor(ROW), Tensor(ROW, "z")],
        [Tensor(ROW, "x"), Tensor(ROW, "serving_default_x:0")],
    ],
)
def test_wrong_inputs_are_told_what_is_expected(graph, inputs):
    with pytest.raises(InvalidInput, match=r"takes serving_default_y:0 \(float32 \[1, 8\]\)"):
        graph("reverse_signature_model.bin").run(inputs)


def test_failed_call_names_the_operator_and_harms_no_other(serve):
    executor = serve(tiny.word_vector_graph().serialise())
    ids = np.ones((1, 16), np.int32)
    before = values(executor.run([Tensor(ids)]))
    with pytest.raises(InvalidInput, match="GATHER operator cannot take") as failure:
        executor.run([Tensor(ids * 31337)])
    assert "31337" not in str(failure.value)
    assert values(executor.run([Tensor(ids)])) == before


def test_bare_bert_is_raw_and_is_told_how_to_become_a_classifier(serve):
    executor = serve(tiny.bert_graph().serialise())
    assert "classify" not in executor.capabilities
    assert "`guide model pack`" in executor.notes[0]


def test_classifier_also_runs_tensors(serve):
    bare, packed = serve(tiny.bert_graph().serialise()), serve(tiny.bert_classifier())
    inputs = bare.probe_inputs()
    assert values(packed.run(inputs)) == values(bare.run(inputs))


def test_graph_that_gives_only_nan_fails_its_probe(serve):
    executor = serve(tiny.word_vector_graph(nan=True).serialise())
    assert np.isnan(executor.run(executor.probe_inputs())[0].array).all()


def test_no_cut_copy_of_a_raw_model_loads(serve):
    model = tiny.word_vector_graph().serialise()
    for size in range(8, len(model) - 8, 37):
        with pytest.raises(InvalidModel):
            serve(model[:size])


def cut_at_last(model, kind):
    writer = ModelWriter(model)
    writer.cut(outputs=[each for each in writer.operators() if each.kind == kind][-1].outputs)
    return writer.to_bytes()


@pytest.mark.parametrize(
    ("model", "kind", "shape"),
    [
        (tiny.bert_classifier, "TANH", (1, 16)),
        (tiny.bert_classifier, "GELU", (1, 32, 32)),
        (tiny.word_vector_classifier, "GATHER", (1, 16, 8)),
    ],
)
def test_classifier_cut_before_its_scores_answers_only_run(serve, model, kind, shape):
    executor = serve(cut_at_last(model(), kind))
    assert "classify" not in executor.capabilities
    assert executor.run(executor.probe_inputs())[0].array.shape == shape


def test_classifier_cut_at_its_logits_classifies_once_given_labels(serve):
    whole = tiny.bert_classifier()
    (logits,) = serve(cut_at_last(whole, "FULLY_CONNECTED"), labels=["x", "y"]).classify(["good"])
    expected = serve(whole).classify(["good"])[0].scores
    assert np.exp(logits.scores) / np.exp(logits.scores).sum() == pytest.approx(expected, abs=1e-5)


def test_string_graph_without_a_row_of_scores_is_raw(serve):
    build = RandomBuilder()
    text = build.graph.add_tensor((1,), np.float32, "text")
    build.graph.tensors[text].type = schema.TensorType.STRING
    build.graph.subgraph.inputs = [text]
    executor = serve(build.finish(build.softmax(build.weights(3, 4))).serialise())
    assert "not one row of scores" in executor.notes[0]
    assert executor.run([Tensor(np.array([b"hi"]))])[0].array.shape == (3, 4)


def test_output_that_litert_loses_is_not_blamed_on_the_inputs_sizes(graph):
    inputs = [Tensor(np.int32([2])), Tensor(np.array([b"x"]))]
    with pytest.raises(InvalidInput, match="left an output without a value"):
        graph("while_op_with_forwarding_input.bin").run(inputs)


def recurrent_scores(build, ids, words):
    """Ends in an RNN cell, whose state LiteRT keeps from one run to the next."""
    x = build.reshape(
        build.reduce("MEAN", build.gather(build.weights(len(words), 4), ids), 1), 1, 4
    )
    state = build.graph.add_tensor((1, 2), np.float32)
    build.graph.tensors[state].isVariable = True
    inputs = [x, build.weights(2, 4), build.weights(2, 2), build.weights(2), state]
    return build.finish(build.op("RNN", inputs, (1, 2), options("RNN")))


def recurrent_word_vectors():
    build, words = RandomBuilder(), tiny.WORD_VOCABULARY
    return pack_word_vectors(
        recurrent_scores(build, build.input("ids", (1, 8), np.int32), words), words, "ab"
    )


def recurrent_bert():
    build, words = RandomBuilder(), tiny.BERT_VOCABULARY
    return pack_bert(recurrent_scores(build, tiny.bert_inputs(build, 16)[0], words), words, "ab")


@pytest.mark.parametrize(("model", "inputs"), [(recurrent_word_vectors, 1), (recurrent_bert, 3)])
def test_recurrent_classifier_carries_nothing_between_texts(serve, model, inputs):
    executor = serve(model(), tuned=True)
    first, _, again = executor.classify(["good news", "bad world", "good news"])
    assert first.scores.tolist() == again.scores.tolist()
    ids = [Tensor(np.ones((1, 8 if inputs == 1 else 16), np.int32))] * inputs
    assert values(executor.run(ids)) == values(executor.run(ids))


def test_state_that_is_only_set_at_the_start_costs_no_restart(serve, reference_data):
    graph = Graph.parse((reference_data / "tflite/graphs/call_once_mul.bin").read_bytes())
    assert any("keeps state" in note for note in serve(graph.serialise()).notes)
    graph.subgraph.operators = [op for op in graph.operators if graph.kind(op) != "ASSIGN_VARIABLE"]
    assert not any("keeps state" in note for note in serve(graph.serialise()).notes)
