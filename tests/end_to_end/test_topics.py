"""The main job: Chrome's real classifier, from the drop folder to the command line."""

import json
import statistics

import pytest

TARGET = "page_topics_v2"


@pytest.fixture(scope="module")
def topics(shared_daemon, reference_data):
    shared_daemon.drop(TARGET, reference_data / "topics" / "v5")
    return shared_daemon


def test_a_copied_folder_answers_as_chromiums_library_does(topics):
    result = topics.guide("classify", TARGET, "espn com", "--json", "--top-k", "1")

    (best,) = json.loads(result.stdout)["categories"]
    assert best == {"label": "243", "score": pytest.approx(0.98579, abs=1e-4)}


def test_every_golden_holds_through_the_socket(topics, reference_data):
    with (reference_data / "topics" / "golden_v5.jsonl").open() as lines:
        goldens = [row for row in map(json.loads, lines) if row["text"] and "note" not in row]

    batch = topics.client.classify_batch(TARGET, [row["text"] for row in goldens], top_k=0)

    errors = []
    for row, outcome in zip(goldens, batch.outcomes, strict=True):
        scores = {category.label: category.score for category in outcome.categories}
        errors.append(max(abs(scores[label] - score) for label, score in row["top"]))
    assert max(errors) < 0.05
    assert statistics.median(errors) < 1e-5


@pytest.mark.parametrize("name", ["15", "PageTopicsV2", "OPTIMIZATION_TARGET_PAGE_TOPICS_V2"])
def test_other_spellings_reach_the_same_model(topics, name):
    assert topics.client.classify(name, "espn com").version == "5"


def test_status_shows_the_tuned_model(topics):
    assert topics.client.classify(TARGET, "word " * 500).truncated

    status = topics.status(TARGET)
    assert (status.state, status.version, status.problem) == ("ready", "5", None)
    assert (status.executor, status.tasks[0]) == ("BertModelExecutor", "classify")
    assert any("Tuned graphs" in note for note in status.notes)


def test_chromes_own_crx_serves(topics, reference_data):
    topics.drop("signed/model.crx3", reference_data / "topics" / "v5_selfsigned.crx3")

    result = topics.client.classify("signed", "espn com")
    assert (result.version, result.categories[0].label) == ("5", "243")
