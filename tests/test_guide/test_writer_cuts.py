import os

import numpy as np
import pytest
from ai_edge_litert import schema_py_generated as schema
from hypothesis import given, settings
from hypothesis import strategies as st

from guide import EmptyOrInvalidInput, ModelFileNotValid
from guide.tflite import ModelWriter
from targets.tflite.edit.graph import Graph, options
from targets.tflite.format.metadata import read_metadata
from tests.test_guide.writer_support import bits, every_tensor, interpreter, parse, run
from tools.tiny_models import RandomBuilder, bert_classifier

X = np.float32([[1, -2, 3, 4]])


def chain():
    """Tensors 0 x, 1 y, 2 x + y, 3 its square, 4 -x, 5 stray. The outputs are 3 and 4."""
    build = RandomBuilder()
    x, y = (build.input(name, (1, 4), np.float32) for name in "xy")
    total = build.elementwise("ADD", x, y)
    graph = build.finish(build.elementwise("MUL", total, total), build.elementwise("NEG", x))
    graph.add_tensor((1,), np.float32, "stray")
    return graph


def add_subgraph(build, inputs):
    """Points the builder at a new subgraph, and returns its scalar inputs."""
    subgraph = schema.SubGraphT(tensors=[], inputs=[], outputs=[], operators=[])
    build.graph.model.subgraphs.append(subgraph)
    build.graph = Graph(build.graph.model, len(build.graph.model.subgraphs) - 1)
    return [build.input(name, (1,), np.float32) for name in inputs]


def two_loops():
    """Each output is x, raised by its loop's step until it is at least 20."""
    build = RandomBuilder()
    x = build.input("x", (1,), np.float32)
    loops = [options("While", condSubgraphIndex=i, bodySubgraphIndex=i + 1) for i in (1, 3)]
    build.finish(*(build.op("WHILE", [x], (1,), loop) for loop in loops))
    for step in (3, 7):
        (x,) = add_subgraph(build, "x")
        build.finish(build.op("LESS", [x, build.floats([20])], (1,), dtype=bool))
        (x,) = add_subgraph(build, "x")
        build.finish(build.elementwise("ADD", x, build.floats([step])))
    return Graph(build.graph.model)


def custom_graph():
    graph = chain()
    for index, name in enumerate(["Blur", "Blur", "Sharpen"]):
        graph.model.operatorCodes[index] = schema.OperatorCodeT(32, name, 1, 32)
        graph.operators[index].customOptions = [index]
    return graph


@st.composite
def generated_graphs(draw):
    """A graph over [1, 4] floats, and those of its tensors."""
    build = RandomBuilder(draw(st.integers(0, 9)))
    inputs = [build.input(f"x{i}", (1, 4), np.float32) for i in range(draw(st.integers(1, 3)))]
    values, shared = list(inputs), build.weights(1, 4)
    for _ in range(draw(st.integers(1, 10))):
        kind = draw(st.sampled_from(["ADD", "SUB", "TANH", "dense", "SPLIT"]))
        x, y = draw(st.sampled_from(values)), draw(st.sampled_from([*values, shared]))
        if kind == "SPLIT":
            pair = build.op("CONCATENATION", [x, y], (2, 4), options("Concatenation"))
            halves = [build.graph.add_tensor((1, 4), np.float32) for _ in range(2)]
            split = options("Split", numSplits=2)
            build.graph.add_operator(kind, [build.ints(0), pair], halves, split)
            values += halves
        elif kind == "dense":
            values.append(build.dense(x, 4))
        else:
            values.append(build.elementwise(kind, *([x] if kind == "TANH" else [x, y])))
    return build.finish(*values[len(inputs) :]), values


@settings(max_examples=100)
@given(generated_graphs(), st.data())
def test_any_cut_computes_what_the_whole_graph_does(generated, data):
    graph, values = generated
    whole = graph.serialise()
    value = every_tensor(whole, *(X * (i + 1) for i in graph.subgraph.inputs))
    some = st.lists(st.sampled_from(values), min_size=1, max_size=4, unique=True)
    outputs, inputs = data.draw(some), list(dict.fromkeys(data.draw(some) + graph.subgraph.inputs))

    writer = ModelWriter(whole)
    writer.cut(inputs=inputs, outputs=outputs)
    cut = writer.to_bytes()
    assert bits(run(cut, *map(value, inputs))) == bits(map(value, outputs))

    model = parse(cut)
    (subgraph,) = model.subgraphs
    read = {*subgraph.outputs, *(i for each in subgraph.operators for i in each.inputs)}
    written = [i for each in subgraph.operators for i in each.outputs]
    assert all(read.intersection(each.outputs) for each in subgraph.operators)
    assert set(written).isdisjoint(subgraph.inputs)
    assert {*read, *written, *subgraph.inputs} == set(range(len(subgraph.tensors)))
    assert {0, *(each.buffer for each in subgraph.tensors)} == set(range(len(model.buffers)))
    first_uses = list(dict.fromkeys(each.opcodeIndex for each in subgraph.operators))
    assert first_uses == list(range(len(model.operatorCodes)))


@settings(max_examples=50)
@given(generated_graphs(), st.data())
def test_any_plan_is_refused_without_effect_or_computes_the_same(generated, data):
    graph, values = generated
    whole, inputs = graph.serialise(), graph.subgraph.inputs
    value = every_tensor(whole, *[X] * len(inputs))
    steps = data.draw(st.permutations(range(len(graph.operators))))
    output = data.draw(st.sampled_from(values))
    writer = ModelWriter(whole)
    before = writer.to_bytes()
    try:
        writer.cut(inputs=inputs, outputs=[output], plan=steps[: data.draw(st.integers(0, 20))])
    except EmptyOrInvalidInput:
        assert writer.to_bytes() == before
    else:
        assert bits(run(writer.to_bytes(), *[X] * len(inputs))) == bits([value(output)])


def test_a_cut_drops_the_inputs_that_it_does_not_need():
    writer = ModelWriter(chain().serialise())
    writer.cut(outputs=[4])
    assert [each.name for each in ModelWriter(writer.to_bytes()).tensors()] == ["x", "tensor_4"]


def test_a_plan_is_kept_in_its_order():
    writer = ModelWriter(chain().serialise())
    writer.cut(plan=[2, 0, 1])
    kinds = [each.kind for each in ModelWriter(writer.to_bytes()).operators()]
    assert kinds == ["NEG", "ADD", "MUL"]


def test_a_constant_can_become_an_input():
    build = RandomBuilder()
    x, bias = build.input("x", (1, 4), np.float32), build.weights(1, 4)
    writer = ModelWriter(build.finish(build.elementwise("ADD", x, bias)).serialise())
    writer.cut(inputs=[x, bias])
    assert bits(run(writer.to_bytes(), X, X)) == bits([2 * X])


@pytest.mark.parametrize(
    ("request_", "message"),
    [
        ({"inputs": ["x"]}, r"operator 0 \(ADD\) reads tensor 1 \(y\).*Add it to the inputs"),
        ({"plan": [1, 0, 2]}, r"operator 1 \(MUL\) reads tensor 2.*plan operator 0 \(ADD\) first"),
        ({"plan": [0, 1]}, r"never computes its output, tensor 4"),
        ({"plan": [0, 0]}, r"names operator 0 \(ADD\) twice"),
        ({"plan": [3]}, "no operator 3: they go from 0 to 2"),
        ({"inputs": ["x", 0]}, r"inputs name tensor 0 \(x\) twice"),
        ({"outputs": []}, "at least one output"),
        ({"outputs": [-1]}, "no tensor -1"),
        ({"outputs": ["#6"]}, "no tensor 6"),
        ({"outputs": ["strey"]}, "Did you mean 'stray'"),
        ({"subgraph": 1}, "no subgraph 1"),
    ],
)
def test_a_wrong_cut_says_why_and_changes_nothing(request_, message):
    writer = ModelWriter(chain().serialise())
    before = writer.to_bytes()
    with pytest.raises(EmptyOrInvalidInput, match=message):
        writer.cut(**request_)
    assert writer.to_bytes() == before


def test_a_name_wins_over_an_index_and_must_be_unique():
    graph = chain()
    graph.tensors[4].name, graph.tensors[0].name = "3", "y"
    writer = ModelWriter(graph.serialise())
    for wanted, kinds in (("3", ["NEG"]), ("#3", ["ADD", "MUL"]), ("2", ["ADD"])):
        writer.cut(outputs=[wanted])
        assert [each.kind for each in ModelWriter(writer.to_bytes()).operators()] == kinds
    with pytest.raises(EmptyOrInvalidInput, match="Tensors 0, 1 are all named 'y'"):
        writer.cut(outputs=["y"])


def test_only_tensors_that_nothing_needs_can_be_unused():
    writer = ModelWriter(chain().serialise())
    with pytest.raises(EmptyOrInvalidInput, match=r"tensor 1 \(y\).*operator 0 \(ADD\)"):
        writer.mark_unused(["stray", "y"])
    assert len(ModelWriter(writer.to_bytes()).tensors()) == 6
    writer.mark_unused(["stray"])
    assert len(ModelWriter(writer.to_bytes()).tensors()) == 5
    with pytest.raises(EmptyOrInvalidInput, match=r"Cannot leave out tensor 5"):
        writer.cut(inputs=["stray"], outputs=["stray"])


def test_subgraphs_go_with_the_loop_that_called_them():
    writer = ModelWriter(two_loops().serialise())
    writer.cut(outputs=[2])
    assert writer.subgraphs_for(0) == [0, 3, 4]
    assert writer.to_bytes() == writer.to_bytes(subgraphs=[0, 3, 4])
    assert run(writer.to_bytes(), [1]) == [22]
    assert run(writer.to_bytes(subgraphs=[2]), [1]) == [4]


def test_the_branches_of_an_if_are_renumbered():
    build = RandomBuilder()
    inputs = [build.input("test", (1,), bool), build.input("x", (1,), np.float32)]
    branches = options("If", thenSubgraphIndex=1, elseSubgraphIndex=2)
    build.finish(build.op("IF", inputs, (1,), branches))
    for kind in ("NEG", "SQUARE"):
        build.finish(build.elementwise(kind, *add_subgraph(build, "x")))
    swapped = ModelWriter(build.graph.serialise()).to_bytes(subgraphs=[0, 2, 1])
    assert (run(swapped, [True], [3]), run(swapped, [False], [3])) == ([-3], [9])


def test_every_option_that_names_a_subgraph_is_renumbered():
    """Found in the schema, so that a field which a later LiteRT adds fails here."""
    fields = [
        (name.removesuffix("T"), field)
        for name, table in vars(schema).items()
        if name.endswith("OptionsT")
        for field in vars(table())
        if "subgraph" in field.lower() or "computation" in field.lower()
    ]
    assert len(fields) >= 15
    for name, field in fields:
        graph, table = two_loops(), getattr(schema, f"{name}T")()
        setattr(table, field, [3] if field.endswith("s") else 3)
        slot, kinds = "builtinOptions", schema.BuiltinOptions
        if not hasattr(kinds, name):
            slot, kinds = "builtinOptions2", schema.BuiltinOptions2
        setattr(graph.operators[0], slot, table)
        setattr(graph.operators[0], f"{slot}Type", getattr(kinds, name))
        written = parse(ModelWriter(graph.serialise()).to_bytes(subgraphs=[0, 3, 4, 1, 2]))
        assert getattr(getattr(written.subgraphs[0].operators[0], slot), field) == 1, (name, field)


def test_a_called_subgraph_must_keep_its_interface():
    writer = ModelWriter(two_loops().serialise())
    writer.cut(outputs=["x"], subgraph=1)
    with pytest.raises(EmptyOrInvalidInput, match=r"changes what subgraph 1 .* \(WHILE\)"):
        writer.to_bytes()


@pytest.mark.parametrize("subgraphs", [[], [2, 2], [5], [-1]])
def test_a_wrong_list_of_subgraphs_is_refused(subgraphs):
    with pytest.raises(EmptyOrInvalidInput, match="subgraph"):
        ModelWriter(two_loops().serialise()).to_bytes(subgraphs=subgraphs)


def test_references_that_dangle_in_the_file_are_refused():
    graph = two_loops()
    graph.model.subgraphs.pop()
    with pytest.raises(ModelFileNotValid, match="calls subgraph 4, which the file lacks"):
        ModelWriter(graph.serialise()).to_bytes()
    graph = chain()
    graph.operators[0].inputs[0] = 99
    with pytest.raises(ModelFileNotValid, match="damaged"):
        ModelWriter(graph.serialise())


def test_a_custom_writer_gives_the_options_of_its_own_operators():
    writer = ModelWriter(custom_graph().serialise())
    writer.set_custom_writer("Blur", lambda operator: operator.custom_options + b"!")
    with pytest.raises(EmptyOrInvalidInput, match="has a writer already"):
        writer.set_custom_writer("Blur", lambda operator: b"")
    with pytest.raises(EmptyOrInvalidInput, match="The model has Blur, Sharpen"):
        writer.set_custom_writer("blur", lambda operator: b"")
    written = writer.to_bytes()
    assert [o.custom_options for o in ModelWriter(written).operators()] == [b"\0!", b"\1!", b"\2"]
    assert len(parse(written).operatorCodes) == 2


def test_data_after_the_flatbuffer_moves_into_it():
    graph, start = custom_graph(), 4096
    graph.model.buffers.append(schema.BufferT(offset=start, size=4))
    graph.tensors[5].buffer = 1
    graph.operators[0].largeCustomOptionsOffset = start + 4
    graph.operators[0].largeCustomOptionsSize = 3
    model = parse(ModelWriter(graph.serialise().ljust(start, b"\0") + b"dataopt").to_bytes())
    assert model.buffers[1].data.tobytes() == b"data"
    assert model.subgraphs[0].operators[0].customOptions.tobytes() == b"opt"


def test_shape_signatures_can_be_switched_off():
    graph = chain()
    graph.tensors[0].shapeSignature = [-1, 4]
    writer = ModelWriter(graph.serialise())
    for keep, shape in ((False, (1, 4)), (True, (-1, 4))):
        assert ModelWriter(writer.to_bytes(shape_signatures=keep)).tensors()[0].shape == shape


def test_what_runtimes_refuse_is_put_right():
    build = RandomBuilder()
    state = build.floats([[1, 2]])
    graph = build.finish(build.op("BROADCAST_TO", [state, build.ints([3, 2])], (3, 2)))
    graph.model.operatorCodes[0].version = 1
    graph.tensors[state].isVariable = True
    per_channel = graph.tensors[graph.add_constant([1, 2], np.int8)]
    per_channel.quantization = schema.QuantizationParametersT(scale=[0.5, 2.0], zeroPoint=[0])
    written = ModelWriter(graph.serialise()).to_bytes()
    tensors = parse(written).subgraphs[0].tensors
    assert (tensors[0].isVariable, tensors[0].buffer) == (True, 0)
    assert tensors[-1].quantization.zeroPoint.tolist() == [0, 0]
    assert interpreter(written).get_output_details()[0]["shape"].tolist() == [3, 2]


def test_metadata_follows_reordered_inputs():
    writer = ModelWriter(bert_classifier())
    writer.cut(inputs=["mask", "ids", "segment_ids"])
    metadata = read_metadata(writer.to_bytes())
    assert [each.name for each in metadata.inputs] == ["mask", "ids", "segment_ids"]
    assert metadata.tokenizer.vocabulary_file == "vocab.txt"


def test_metadata_that_counts_tensors_goes_when_they_move():
    graph = chain()
    graph.set_metadata("OfflineMemoryAllocation", b"offsets")
    graph.set_metadata("mine", b"kept")
    writer = ModelWriter(graph.serialise())
    assert len(parse(writer.to_bytes()).metadata) == 2
    writer.cut(outputs=[4])
    assert [each.name for each in parse(writer.to_bytes()).metadata] == [b"mine"]


def test_a_failed_write_leaves_the_old_file(tmp_path, monkeypatch):
    writer, path = ModelWriter(chain().serialise()), tmp_path / "model.tflite"
    with pytest.raises(FileNotFoundError, match=r"missing/model\.tflite"):
        writer.write(tmp_path / "missing/model.tflite")
    with pytest.raises(OSError, match="Not a regular file"):
        writer.write(tmp_path)

    def full_disk(descriptor):
        raise OSError(28, "No space left on device")

    path.write_bytes(b"old")
    with monkeypatch.context() as patch:
        patch.setattr(os, "fsync", full_disk)
        with pytest.raises(OSError, match="No space"):
            writer.write(path)
    assert {each.name: each.read_bytes() for each in tmp_path.iterdir()} == {path.name: b"old"}
    writer.write(path)
    assert ModelWriter(path).to_bytes() == path.read_bytes() == writer.to_bytes()
