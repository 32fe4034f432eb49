"""Memory images through the real daemon: the built-in model, Android's, and a user's own."""

import csv
import itertools
import json

import numpy as np
import pytest

from guide import ModelFileNotValid
from targets.memory_image.learning import split
from targets.memory_image.model_file import map_model
from tools.language_corpus import LANGUAGES
from tools.train_language import BUILT_IN

PHRASES = {
    "en": "where is the nearest train station",
    "fr": "Bonjour tout le monde, comment ça va ?",
    "de": "ich habe heute keine Zeit",
    "es": "mañana vamos a la playa",
    "pt": "não sei onde ele está",
    "pl": "dziękuję bardzo",
    "tr": "bugün hava çok güzel",
    "vi": "cảm ơn bạn rất nhiều",
    "ru": "сегодня очень холодно",
    "el": "καλημέρα",
    "he": "בוקר טוב",
    "ja": "ありがとうございます",
    "ko": "안녕하세요",
    "zh": "今天天气很好",
}
ENDINGS = ["now", "today", "tonight", "on Friday", "please"]
OPENINGS = {
    "spam": ["WIN a £500 prize", "Claim your free cash", "Cheap pills, click", "Free prize draw"],
    "ham": ["See you at lunch", "Mum called about dinner", "Bring the notes", "Lunch with Mum"],
}
EXAMPLES = [
    (f"{opening} {ending}", label)
    for label, openings in OPENINGS.items()
    for opening, ending in itertools.product(openings, ENDINGS)
]


def write_examples(path, examples):
    with path.open("w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows([("text", "label"), *examples])
    return path


def best(outcomes):
    return [outcome.categories[0].label for outcome in outcomes]


def test_built_in_model_is_small_and_has_the_languages_that_its_script_trains():
    assert BUILT_IN.stat().st_size <= 4_000_000
    assert map_model(BUILT_IN).labels == [*LANGUAGES, "und"]


@pytest.mark.parametrize("spell", [str, str.upper])
def test_built_in_model_knows_short_phrases_in_either_case(shared_daemon, spell):
    texts = [*map(spell, PHRASES.values()), "12:30 🙂"]
    outcomes = shared_daemon.client.classify_batch("language", texts).outcomes
    assert best(outcomes) == [*PHRASES, "und"]


def test_androids_model_keeps_too_short_and_unsure_apart(shared_daemon, reference_data):
    folder = reference_data / "memory-image"
    shared_daemon.client.add("android", folder / "textclassifier.langid.model")
    rows = map(json.loads, (folder / "golden_langid.jsonl").read_bytes().splitlines())
    rows = [row for row in rows if row.get("text")]
    outcomes = shared_daemon.client.classify_batch("android", [r["text"] for r in rows]).outcomes
    assert best(outcomes) == [row["top"][0][0] or "und" for row in rows]
    assert [outcome.unreliable for outcome in outcomes] == [not row["lang"] for row in rows]


def test_smartselection_answers_run(shared_daemon, reference_data):
    folder = reference_data / "memory-image"
    rows = map(json.loads, (folder / "golden_smartselection.jsonl").read_bytes().splitlines())
    row = next(row for row in rows if row["network"] == "sharing")
    ids = np.zeros((1, len(row["ids"]), max(map(len, row["ids"]))), np.int64)
    weights = np.zeros(ids.shape, np.float32)
    for slot, items in enumerate(row["ids"]):
        ids[0, slot, : len(items)], weights[0, slot, : len(items)] = items, 1 / len(items)
    inputs = {"ids": ids, "weights": weights, "dense": np.float32(row["dense"]).reshape(1, -1)}

    shared_daemon.client.add("selection", folder / row["model"])
    outputs = shared_daemon.client.run("selection", inputs, signature="sharing").outputs
    np.testing.assert_allclose(outputs["logits"][0], row["logits"], rtol=0, atol=1e-4)


def test_a_cut_image_is_refused_with_the_reason(shared_daemon, tmp_path):
    (tmp_path / "cut.model").write_bytes(BUILT_IN.read_bytes()[:100_000])
    with pytest.raises(ModelFileNotValid, match="cut short"):
        shared_daemon.client.add("cut", tmp_path / "cut.model")


def test_a_trained_model_serves_when_dropped(shared_daemon, tmp_path):
    data = write_examples(tmp_path / "labelled.csv", EXAMPLES)
    done = shared_daemon.guide("train", data, "-o", tmp_path / "spam.model")
    assert "Held-out accuracy: 100.0% (8 of 8)" in done.stdout, done.stderr

    shared_daemon.drop("spam.model", tmp_path / "spam.model")
    shared_daemon.wait_until("spam", lambda target: target.version)
    outcomes = shared_daemon.client.classify_batch("spam", ["FREE CASH!", "lunch?"]).outcomes
    assert best(outcomes) == ["spam", "ham"]


@pytest.mark.parametrize(
    ("examples", "output", "status", "reason"),
    [
        (EXAMPLES[:5], "spam.model", 1, "same label"),
        (EXAMPLES, "labelled.csv", 2, "replace"),
        (EXAMPLES, "missing/spam.model", 2, "folder"),
    ],
)
def test_train_refuses_and_writes_nothing(home, tmp_path, examples, output, status, reason):
    data = write_examples(tmp_path / "labelled.csv", examples)
    before = data.read_bytes()
    done = home.guide("train", data, "-o", tmp_path / output)
    assert (done.returncode, reason in done.stderr) == (status, True), done.stderr
    assert (list(tmp_path.iterdir()), data.read_bytes()) == ([data], before)


def test_copies_of_a_text_are_never_on_both_sides_of_the_split():
    shouted = [(text.upper(), label) for text, label in EXAMPLES]
    kept, held_out = split(EXAMPLES + shouted, np.random.default_rng(0))
    assert len(held_out) == 16
    assert not {text.upper() for text, _ in kept} & {text.upper() for text, _ in held_out}
