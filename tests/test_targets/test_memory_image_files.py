"""What the writer makes, the reader gives back. Anything else, it refuses with a reason."""

from contextlib import suppress
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from targets import memory_image
from targets.errors import InvalidModel
from targets.executor import LoadOptions
from targets.memory_image.executor import executor_for
from targets.memory_image.features import NGRAMS, SCRIPTS, FeatureFunction
from targets.memory_image.model_file import data_store_image, read_model
from targets.memory_image.network import EmbeddingTable, Layer, from_bfloat16, probabilities
from targets.memory_image.text_spec import FEATURES, TextSpec
from targets.tensors import Tensor
from tools.tiny_images import make_network, network_image, smartselection_images


@st.composite
def networks(draw):
    sizes = st.integers(1, 6)
    shapes = draw(st.lists(st.tuples(sizes, sizes), min_size=1, max_size=4))
    counts = [draw(st.integers(1, 3)) for _ in shapes]
    widths = draw(st.lists(sizes, min_size=2, max_size=4))
    return make_network(shapes, counts, widths, draw(st.integers(0, 3)), draw(st.booleans()))


def contents(network):
    arrays = [
        *(array for table in network.tables for array in (table.values, table.scales)),
        *(array for layer in [*network.hidden, network.softmax] for array in vars(layer).values()),
    ]
    return list(network.features_per_table), [a if a is None else a.tolist() for a in arrays]


def dequantised(table):
    if table.scales is None:
        return table.values
    return (table.values - 128.0) * from_bfloat16(table.scales)


NETWORK = make_network([(7, 3), (12, 2)], [1, 1], [4, 2])
PARAMETERS = TextSpec(
    functions=[FeatureFunction(NGRAMS, 7, 2), FeatureFunction(SCRIPTS, 12)]
).parameters(NETWORK)
SELECTION = make_network([(5, 2)], [3], [4, 6], dense=3)
SHARING = replace(make_network([(5, 2)], [3], [4, 3], dense=6), tables=SELECTION.tables)
FORMS = {
    "network": network_image(NETWORK, PARAMETERS),
    "data store": data_store_image(NETWORK, PARAMETERS, ["a", "b"]),
    "smartselection": smartselection_images(SELECTION, SHARING),
}


@settings(max_examples=40)
@given(networks(), st.dictionaries(st.text(), st.text(), max_size=3), st.text())
def test_round_trips(network, parameters, stem):
    labels = [f"{stem}{index}" for index in range(network.classes)]
    bare = read_model(network_image(network, parameters))
    stored = read_model(data_store_image(network, parameters, labels))
    assert contents(bare.network) == contents(stored.network) == contents(network)
    assert bare.parameters == stored.parameters == parameters
    assert (bare.labels, stored.labels) == (None, labels)


def test_smartselection_round_trips_with_one_table():
    selection, sharing = read_model(FORMS["smartselection"]).networks.values()
    assert (contents(selection), contents(sharing)) == (contents(SELECTION), contents(SHARING))
    assert sharing.tables[0] is selection.tables[0]


@settings(max_examples=40)
@given(networks())
def test_run_computes_the_plain_forward_pass(network):
    random = np.random.default_rng(0)
    ids = random.integers(-2, 8, (len(network.slots), 3))
    weights = random.random(ids.shape, np.float32)
    dense = random.random(network.dense_size, np.float32)
    sums = [
        sum(w * dequantised(table)[i if 0 <= i < table.rows else 0] for i, w in np.broadcast(*pair))
        for table, *pair in zip(network.slots, ids, weights, strict=True)
    ]
    values = np.concatenate([*sums, dense])
    for layer in network.hidden:
        values = np.maximum(values @ layer.weights + layer.bias, 0)
    expected = values @ network.softmax.weights + network.softmax.bias

    executor = executor_for(read_model(network_image(network)), LoadOptions())
    logits, _ = executor.run([Tensor(array[None]) for array in (ids, weights, dense) if array.size])
    np.testing.assert_allclose(logits.array[0], expected, atol=1e-3)


def test_quantising_is_off_by_at_most_half_a_step():
    values = np.random.default_rng(0).standard_normal((50, 8), np.float32)
    values[0] = 0
    table = EmbeddingTable(values).quantised()
    assert (abs(dequantised(table) - values) <= 0.501 * from_bfloat16(table.scales)).all()


def test_very_negative_logits_still_give_probabilities():
    assert probabilities(np.float32([[-40, -40, -90]])).tolist() == [[0.5, 0.5, 0]]


@pytest.mark.parametrize("image", FORMS.values(), ids=FORMS)
def test_every_form_is_recognised_and_every_cut_refused(image, tmp_path):
    assert memory_image.recognise(tmp_path, image[:256])
    for broken in [*(image[:size] for size in range(len(image))), image + b"-"]:
        with pytest.raises(InvalidModel, match="copy it again"):
            read_model(broken)


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize("image", FORMS.values(), ids=FORMS)
def test_any_changed_byte_is_refused_or_still_runs(image):
    served = 0
    for position in range(len(image)):
        changed = bytearray(image)
        changed[position] ^= 1 << position % 8
        executor = None
        with suppress(InvalidModel):
            executor = executor_for(read_model(bytes(changed)), LoadOptions())
        if executor:
            served += len(executor.run(executor.probe_inputs())) == 2
    assert 0 < served < len(image)


@pytest.mark.parametrize(
    ("change", "reason"),
    [
        ({"hidden": []}, "0 hidden layers"),
        ({"features_per_table": [1]}, "embedding_num_features"),
        ({"features_per_table": [1, 2**40]}, "values for 5 inputs"),
        ({"softmax": NETWORK.hidden[0]}, "takes 5 values but is given 4"),
        ({"softmax": Layer(NETWORK.softmax.weights, np.zeros(3))}, "bias"),
        ({"softmax": Layer(NETWORK.softmax.weights, np.full(2, np.nan))}, "not finite"),
    ],
)
def test_inconsistent_networks_are_refused(change, reason):
    with pytest.raises(InvalidModel, match=reason):
        read_model(network_image(replace(NETWORK, **change)))


@pytest.mark.parametrize(
    ("change", "reason"),
    [
        ({FEATURES: SCRIPTS}, "feature functions"),
        ({FEATURES: f"{NGRAMS}(id_dim=8);{SCRIPTS}"}, "table of 7 rows"),
        ({FEATURES: f"{NGRAMS}(id_dim=7,size=0);{SCRIPTS}"}, "0 characters"),
        ({FEATURES: f"bag-of-tricks;{SCRIPTS}"}, "bag-of-tricks"),
        ({"language_identifier_embedding_dims": "3;3"}, "widths"),
        ({"reliability_thresh": "high"}, "no number"),
        ({"guide_tokenizer": "newer"}, "tokenizer"),
        ({"guide_logit_scales": "4=1;4=2"}, "rising sizes"),
        ({"guide_logit_scales": "4=1;nan=2"}, "rising sizes"),
        ({"guide_logit_scales": "4=0"}, "positive factors"),
        ({"guide_logit_scales": "4"}, "no number"),
    ],
)
def test_task_specs_that_do_not_suit_the_network_are_refused(change, reason):
    with pytest.raises(InvalidModel, match=reason):
        executor_for(read_model(network_image(NETWORK, PARAMETERS | change)), LoadOptions())


def test_unclosed_brackets_do_not_stall_the_task_spec():
    image = network_image(NETWORK, PARAMETERS | {FEATURES: "a(" * 300_000})
    with pytest.raises(InvalidModel, match="feature functions"):
        executor_for(read_model(image), LoadOptions())
