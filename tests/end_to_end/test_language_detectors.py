"""Real detectors, through the real daemon, give the answers that their own runtimes gave."""

import json
import shutil
import statistics

import pytest

import guide
from guide import ModelFileNotValid
from tools.tiny_detectors import Recipe, detector_graph

MODELS = {
    "chrome": "user_data/*/2/*/*",
    "mediapipe": "mediapipe/language_detector.tflite",
    "android10": "android/lang_id.android10.model",
    "android11": "android/lang_id.android11.model",
}
FRENCH = "Bonjour tout le monde, comment ça va aujourd'hui ?"


@pytest.fixture(scope="module")
def paths(reference_data):
    return {name: next((reference_data / "chrome").glob(path)) for name, path in MODELS.items()}


@pytest.fixture(scope="module")
def served(shared_daemon, paths):
    for name, path in paths.items():
        shared_daemon.client.add(name, path)
    return shared_daemon


@pytest.fixture
def answered(served, reference_data):
    """Each golden row, with our outcome and our scores by label."""

    def answered(target, golden):
        lines = (reference_data / f"chrome/golden_{golden}_language.jsonl").read_bytes()
        rows = [row for row in map(json.loads, lines.splitlines()) if row["text"]]
        assert len(rows) > 100
        batch = served.client.classify_batch(target, [row["text"] for row in rows], top_k=0)
        return [
            (row, outcome, {each.label: each.score for each in outcome.categories})
            for row, outcome in zip(rows, batch.outcomes, strict=True)
        ]

    return answered


def test_chromes_gives_the_web_apis_scores(answered):
    errors = []
    for row, outcome, ours in answered("chrome", "chrome"):
        theirs = {"zh" if "-Han" in label else label: score for label, score in row["languages"]}
        errors.append(max(abs(ours[label] - score) for label, score in theirs.items()))
        assert not outcome.truncated
    assert max(errors) < 0.02
    assert statistics.median(errors) < 1e-4


def test_mediapipes_gives_its_scores(answered):
    for row, outcome, ours in answered("mediapipe", "mediapipe"):
        theirs, (best, score) = dict(row["top"]), row["top"][0]
        assert {label: ours[label] for label in theirs} == pytest.approx(theirs, abs=1e-4)
        has_letters = any(map(str.isalpha, row["text"][:126]))
        assert outcome.unreliable == (score < 0.3 or best == "unknown" or not has_letters)
        assert outcome.truncated == (len(row["text"]) > 126 or "\0" in row["text"])


@pytest.mark.parametrize("name", ["android10", "android11"])
def test_androids_give_its_scores_and_verdicts(answered, name):
    for row, outcome, ours in answered(name, "android"):
        theirs = dict(row["top"])
        if name == "android10" and "und" in theirs:
            assert "und" not in ours  # Only Android 11 has a least size.
            continue
        assert {label: ours[label] for label in theirs} == pytest.approx(theirs, abs=1e-4)
        assert outcome.unreliable == (row["language"] == "und")


@pytest.mark.parametrize("name", ["chrome", "mediapipe", "android11"])
def test_each_is_described_and_loads_in_process(served, paths, name):
    described = json.loads(served.guide("model", "inspect", paths[name], "--json").stdout)
    result = guide.load(paths[name]).classify(FRENCH, top_k=0)
    assert result.categories == served.client.classify(name, FRENCH, top_k=0).categories
    assert result.categories[0].label == "fr"
    assert sorted(described["labels"]) == sorted(each.label for each in result.categories)


def test_guide_toml_checks_hold_a_detector_back(served, paths, tmp_path):
    folder = shutil.copytree(paths["chrome"], tmp_path / "checked", copy_function=shutil.copyfile)
    folder.chmod(0o700)
    (folder / "guide.toml").write_text(f'[[check]]\ntext = "{FRENCH}"\nlabel = "de"\n')
    with pytest.raises(ModelFileNotValid, match="answers 'fr'"):
        served.client.add("checked", folder)


def test_a_generated_one_serves_in_a_worker(shared_daemon, tmp_path):
    (path := tmp_path / "model.tflite").write_bytes(detector_graph(Recipe()).serialise())
    shared_daemon.client.add("tiny", path)
    categories = shared_daemon.client.classify("tiny", FRENCH).categories
    assert {each.label for each in categories} == {"und", "en", "he", "zh"}
    assert sum(each.score for each in categories) == pytest.approx(1)
