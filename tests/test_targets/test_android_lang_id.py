"""Android 10's FlatBuffers form: generated files against plain loops, and faulty ones."""

import json
from dataclasses import replace

import numpy as np
import pytest

from targets import memory_image
from targets.errors import InvalidModel
from targets.executor import LoadOptions
from targets.memory_image import original_order
from targets.memory_image.network import from_bfloat16, probabilities
from targets.memory_image.text_spec import FEATURES
from tests.test_targets.test_memory_image_features import murmur
from tools.tiny_images import make_network
from tools.tiny_lang_id import NGRAMS, SCRIPTS, lang_id_model, network_fields

UNICODE = "approx-unicode-script-detector"
PARAMETERS = {
    FEATURES: f"{NGRAMS.format(7, 2)};{SCRIPTS.format(UNICODE, 104)};{NGRAMS.format(5, 3)}",
    "language_identifier_embedding_names": "a;b;c",
    "language_identifier_embedding_dims": "6;2;3",
    "supported_languages": "en,iw,zh",
    "lang_id_lowercase_input": "true",
}
# With each one's tokens, and ICU's numbers for their scripts. Carian's, 104, is not counted.
TEXTS = {
    "Hi, İSΣ 42": (["hi", "isσ"], [25, 25, 25, 25, 14]),
    "漢かЖ😀 𐊠𐐀\0unread": (["漢かж😀", "𐊠𐐨"], [17, 20, 8, 103, 9]),
    "42": ([], []),
}


def tiny_network():
    """Its tables have four bits, eight bits and floats."""
    shapes = [(7, 6), (104, 2), (5, 3)]
    network = make_network(shapes, [1, 1, 1], [5, 4, 3], quantise=False)
    first, second, third = network.tables
    packed = replace(first.quantised(), values=first.quantised().values[:, :3].copy(), per_byte=2)
    return replace(network, tables=[packed, second.quantised(), third])


@pytest.fixture
def load(tmp_path):
    def load(changes=(), fields=None, content=None, **options):
        fields = fields or network_fields(tiny_network())
        path = tmp_path / f"{len(list(tmp_path.iterdir()))}.model"
        path.write_bytes(content or lang_id_model(fields, PARAMETERS | dict(changes)))
        return memory_image.load(path, LoadOptions(**options))

    return load


def expected_logits(tokens, scripts):
    def ngrams(id_dim, size):
        wrapped = [f"^{token}$" for token in tokens]
        runs = [each[at : at + size] for each in wrapped for at in range(len(each) - size + 1)]
        return [murmur(run.encode()) % id_dim for run in runs]

    network = tiny_network()
    packed, quantised, floats = network.tables
    spread = np.array(
        [[v * 16 + 8 for b in row for v in divmod(int(b), 16)] for row in packed.values]
    )
    tables = [
        (spread - 128) * from_bfloat16(packed.scales),
        (quantised.values - 128.0) * from_bfloat16(quantised.scales),
        floats.values,
    ]
    rows = zip(tables, [ngrams(7, 2), scripts, ngrams(5, 3)], strict=True)
    values = np.concatenate([table[ids].sum(0) / max(len(ids), 1) for table, ids in rows])
    for layer in network.hidden:
        weights = (layer.weights.view(np.uint32) & 0xFFFF0000).view(np.float32)
        values = np.maximum(values @ weights + layer.bias, 0)
    return values @ network.softmax.weights + network.softmax.bias


@pytest.mark.parametrize("text", TEXTS, ids=range(len(TEXTS)))
def test_logits_are_those_of_plain_loops_in_either_order(load, text):
    network, expected = load().text_network, expected_logits(*TEXTS[text])
    assert network.logits(network.lay_out([text]))[0] == pytest.approx(expected, abs=1e-5)
    assert original_order.logits_of(text, network) == pytest.approx(expected, abs=1e-5)


def test_case_is_kept_unless_the_model_says_otherwise(load):
    upper, lower = load({"lang_id_lowercase_input": "false"}).classify(["ABC", "abc"])
    assert list(upper.scores) != list(lower.scores)
    assert list(load().classify(["ABC"])[0].scores) == list(lower.scores)


def test_the_softmax_subtracts_the_true_maximum(load):
    fields = network_fields(tiny_network())
    fields[1][-1][0][3], fields[1][-1][1][3] = np.zeros(12, "f4"), np.array([-15, -17, -17], "f4")
    (result,) = load(fields=fields).classify(["text"])
    assert result.scores == pytest.approx([0.787, 0.1065, 0.1065], abs=1e-3)


def test_each_language_has_its_own_threshold_under_any_labels(load):
    (result,) = load().classify(["text"])
    best, score = result.labels[result.scores.argmax()], result.scores.max()

    def is_unreliable(default, own, **options):
        changes = {"reliability_thresh": str(default), "per_lang_reliability_thresholds": own}
        return load(changes, **options).classify(["text"])[0].unreliable

    assert is_unreliable(0, f"xx=0,{best}={score + 0.01}", labels=["a", "b", "c"])
    assert not is_unreliable(2, f"{best}={score - 0.01},")
    assert is_unreliable(2, "xx=0")


def test_the_least_size_counts_lower_cased_bytes(load):
    short, enough, cut = load({"min_text_size_in_bytes": "3"}).classify(["İ İ", "abc", "abc\0d"])
    assert (short.labels, list(short.scores), short.unreliable) == (["und"], [1], True)
    assert (len(enough.labels), enough.truncated, cut.truncated) == (3, False, True)
    cut_short, whole = load({"min_text_size_in_bytes": "3"}).classify(["a\0bcd", "a"])
    assert (cut_short.labels, cut_short.truncated, whole.truncated) == (["und"], True, False)


def test_the_original_order_gives_the_originals_bits(reference_data):
    folder = reference_data / "memory-image"
    network = memory_image.load(folder / "textclassifier.langid.model", LoadOptions()).text_network
    rows = list(map(json.loads, (folder / "golden_langid_trace.jsonl").read_bytes().splitlines()))
    assert rows
    for row in rows:
        ours = original_order.logits_of(row["text"], network)
        np.testing.assert_array_equal(ours, np.float32(row["logits"]))


def test_no_score_lands_on_another_step_of_the_softmax(reference_data):
    model = memory_image.load(
        reference_data / "chrome/android/lang_id.android10.model", LoadOptions()
    )
    letters = np.random.default_rng(0).choice(list("aeiouklmnprst "), (3000, 9))
    texts = list(map("".join, letters))
    exact = np.array([original_order.logits_of(text, model.text_network) for text in texts])
    expected = probabilities(exact, shifts_upwards=True)
    np.testing.assert_allclose([each.scores for each in model.classify(texts)], expected, atol=1e-4)


def features(old, new):
    return {FEATURES: PARAMETERS[FEATURES].replace(old, new)}


BAD_PARAMETERS = {
    "hash_type as 'Hash64'": {"hash_type": "Hash64"},
    "2 labels for 3 outputs": {"supported_languages": "a,b"},
    "per_lang_reliability_thresholds as 'x'": {"per_lang_reliability_thresholds": "en=x"},
    "without include_terminators=true": features("include_terminators=true,", ""),
    "without use_equal_weight=false": features("size=2", "size=2,use_equal_weight=true"),
    "script detector 'exact'": features(UNICODE, "exact"),
    "with a table of 104 rows": features(",num_supported_scripts=104", ""),
}


@pytest.mark.parametrize(("message", "changes"), BAD_PARAMETERS.items(), ids=BAD_PARAMETERS)
def test_a_parameter_that_is_not_followed_is_refused(load, message, changes):
    with pytest.raises(InvalidModel, match=message):
        load(changes)


@pytest.mark.parametrize(
    ("path", "value", "message"),
    [
        ((0, 0, 0, 0), 8, "table 0 needs 8 x 3 uint8"),
        ((0, 0, 0, 1), 5, "odd width"),
        ((0, 0, 0, 5), np.full(7, 0x7F80, "u2"), "not finite"),
        ((0, 1, 1), 2, "give 13 values for 11 inputs"),
        ((1, 0, 0, 2), 1, "layer 0 has quantisation type 1"),
        ((1, 1, 1), {0: 1, 1: 1, 3: np.ones(1, "f4")}, "4 outputs but a bias of"),
        ((1,), [], "no hidden one"),
    ],
)
def test_sizes_that_disagree_are_refused(load, path, value, message):
    holder = fields = network_fields(tiny_network())
    for step in path[:-1]:
        holder = holder[step]
    holder[path[-1]] = value
    with pytest.raises(InvalidModel, match=message):
        load(fields=fields)


def test_a_changed_or_cut_file_is_refused(load):
    whole = lang_id_model(network_fields(tiny_network()), PARAMETERS)
    with pytest.raises(InvalidModel, match="CRC-32"):
        load(content=whole.replace(b"en,iw", b"iw,en"))
    with pytest.raises(InvalidModel, match="cut short"):
        load(content=whole[: len(whole) // 2])
