import io
import pickle
import zipfile

import numpy as np
import pytest

from guide import EmptyOrInvalidInput, ModelFileNotValid
from guide.tflite import ModelWriter
from targets.executor import LoadOptions
from targets.families import load
from targets.tflite.description import describe_file
from targets.tflite.format.metadata import read_about, read_metadata
from tests.test_guide.writer_support import (
    bits,
    every_tensor,
    interpreter,
    parse,
    run,
    structure,
)

NOT_RUNNABLE = {
    "blockwise_quantized",
    "custom_sinh",
    "multi_add_flex",
    "sparse_tensor",
    "test_custom_node_with_init_data",
    "with_metadata",
}
POOLER = "model/multi_cls_heads/pooler_dense/Tanh"


@pytest.fixture(scope="module")
def graphs(reference_data):
    found = {path.stem: path.read_bytes() for path in (reference_data / "tflite/graphs").iterdir()}
    assert len(found) == 29
    return found


@pytest.fixture(scope="module")
def topics(reference_data):
    return (reference_data / "topics/v5/model.tflite").read_bytes()


def three_calls(data):
    """State shows in the later calls."""
    loaded, random = interpreter(data), np.random.default_rng(0)

    def example(details):
        if details["dtype"] is np.bytes_:
            return np.full(details["shape"], b"text")
        return random.uniform(2, 5, details["shape"])

    def read(details):
        try:
            return bits([loaded.get_tensor(details["index"])])
        except ValueError:
            assert details["dtype"] is np.bytes_  # LiteRT loses a string that a loop forwards.

    answers = []
    for _ in range(3):
        for details in loaded.get_input_details():
            loaded.set_tensor(details["index"], example(details).astype(details["dtype"]))
        loaded.invoke()
        answers += map(read, loaded.get_output_details())
    return answers


def cut_at_its_own_ends(data):
    writer = ModelWriter(data)
    writer.cut()
    return writer.to_bytes()


def packed_files(data):
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def test_every_graph_keeps_its_structure(graphs):
    for name, data in graphs.items():
        writer = ModelWriter(data)
        written = writer.to_bytes()
        assert structure(written) == structure(data), name
        assert writer.to_bytes(subgraphs=range(len(parse(data).subgraphs))) == written, name
        assert ModelWriter(written).to_bytes() == written, name


def test_every_runnable_graph_computes_the_same_bits(graphs):
    for name in graphs.keys() - NOT_RUNNABLE:
        expected = three_calls(graphs[name])
        assert three_calls(ModelWriter(graphs[name]).to_bytes()) == expected, name
        assert three_calls(cut_at_its_own_ends(graphs[name])) == expected, name


def test_a_cut_at_the_ends_keeps_every_operator_and_signature(graphs):
    for name, data in graphs.items():
        before, after = parse(data), parse(cut_at_its_own_ends(data))
        counts = [[len(each.operators) for each in model.subgraphs] for model in (before, after)]
        assert counts[0] == counts[1], name
        assert len(before.signatureDefs or ()) == len(after.signatureDefs), name


def test_one_subgraph_takes_its_signature_with_it(graphs):
    loaded = interpreter(ModelWriter(graphs["multi_signatures"]).to_bytes(subgraphs=[1]))
    expected = interpreter(graphs["multi_signatures"]).get_signature_runner("sub")
    x = np.float32([5])
    assert list(loaded.get_signature_list()) == ["sub"]
    assert loaded.get_signature_runner("sub")(x=x) == expected(x=x)


@pytest.mark.parametrize("name", ["multi_subgraphs_while", "nested_while"])
def test_loops_survive_reordering(graphs, name):
    order = [0, *range(len(parse(graphs[name]).subgraphs) - 1, 0, -1)]
    reordered = ModelWriter(graphs[name]).to_bytes(subgraphs=order)
    assert three_calls(reordered) == three_calls(graphs[name])


def test_call_once_and_composites_follow_their_subgraphs(graphs):
    once, composite = (
        parse(ModelWriter(graphs[name]).to_bytes(subgraphs=[1, 0])).subgraphs[1].operators[0]
        for name in ("call_once_mul", "l2_norm_composite")
    )
    assert once.builtinOptions.initSubgraphIndex == 0
    assert composite.builtinOptions2.decompositionSubgraphIndex == 0


@pytest.mark.parametrize("name", ["call_once_mul", "l2_norm_composite", "nested_while"])
def test_a_dangling_reference_is_refused(graphs, name):
    with pytest.raises(EmptyOrInvalidInput, match=r"Subgraph \d is left out, but operator 0 \("):
        ModelWriter(graphs[name]).to_bytes(subgraphs=[0])


def test_block_scales_are_kept_and_cannot_be_marked_unused(graphs):
    writer = ModelWriter(graphs["blockwise_quantized"])
    with pytest.raises(EmptyOrInvalidInput, match=r"\(scales\).*quantisation of tensor 2"):
        writer.mark_unused(["scales"])
    writer.cut(outputs=["quantized_tensor"])
    tensors = parse(writer.to_bytes()).subgraphs[0].tensors
    assert [each.name for each in tensors] == [b"scales", b"zps", b"quantized_tensor"]


def test_a_cut_keeps_an_lstms_intermediates(graphs):
    writer = ModelWriter(graphs["lstm_quantized"])
    writer.cut()
    before, after = (
        parse(each).subgraphs[0] for each in (graphs["lstm_quantized"], writer.to_bytes())
    )
    names = [[g.tensors[i].name for i in g.operators[1].intermediates] for g in (before, after)]
    assert len(after.tensors) < len(before.tensors)
    assert names[0] == names[1] != []


def test_rewritten_topics_is_the_same_classifier(topics, reference_data, tmp_path):
    ModelWriter(topics).write(tmp_path / "model.tflite")
    before, after = (
        load(folder, LoadOptions()).classify(["espn com"])[0]
        for folder in (reference_data / "topics/v5", tmp_path)
    )
    assert after.labels == before.labels
    assert bits([after.scores]) == bits([before.scores])
    assert packed_files((tmp_path / "model.tflite").read_bytes()) == packed_files(topics)


def test_topics_cut_in_two_at_the_pooler(topics, tmp_path):
    ids = np.zeros((1, 128), np.int32)
    ids[0, :5] = [101, 2000, 3000, 4000, 102]
    inputs = [ids, np.zeros_like(ids), ids > 0]
    writer = ModelWriter(topics)
    pooler = next(each.index for each in writer.tensors() if each.name == POOLER)
    writer.cut(outputs=[POOLER])
    encoder = writer.to_bytes()
    writer.cut(inputs=[POOLER])
    head = writer.to_bytes()

    pooled = run(encoder, *inputs)
    assert len(head) < len(encoder) < len(topics)
    assert bits(pooled) == bits([every_tensor(topics, *inputs)(pooler)])
    assert bits(run(head, *pooled)) == bits(run(topics, *inputs))
    assert interpreter(encoder).get_signature_list()["serving_default"]["outputs"] == [POOLER]

    original, first, second = map(read_metadata, (topics, encoder, head))
    assert (first.inputs, first.tokenizer) == (original.inputs, original.tokenizer)
    assert [(each.name, each.label_file) for each in first.outputs] == [(POOLER, None)]
    assert (second.outputs, second.tokenizer) == (original.outputs, None)
    assert read_about(head) == read_about(topics) != {}
    (tmp_path / "encoder").write_bytes(encoder)
    assert describe_file(tmp_path / "encoder")["kind"] == "BERT text model"


def test_a_file_cut_short_is_refused_or_loses_nothing(graphs, topics):
    whole = graphs["multi_subgraphs_while"]
    for length in range(0, len(whole), 7):
        try:
            writer = ModelWriter(whole[:length])
        except ModelFileNotValid:
            continue
        assert structure(writer.to_bytes()) == structure(whole)
    with pytest.raises(ModelFileNotValid, match="zip at its end"):
        ModelWriter(topics[:-100])


def test_pickle_with_the_first_releases_names_writes_the_same_model(topics):
    writer = ModelWriter(topics)
    writer.cut(outputs=[POOLER])
    pickled = pickle.dumps(writer, 3)  # Later protocols store each name's length.
    for today, then in {
        b"\nSourceModel\n": b"\nSource\n",
        b"tflite.edit.graph\n": b"tflite.graph\n",
        b"tflite.format.metadata\n": b"tflite.metadata\n",
    }.items():
        assert today in pickled
        pickled = pickled.replace(today, then)
    assert pickle.loads(pickled).to_bytes() == writer.to_bytes()
