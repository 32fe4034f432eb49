import asyncio
from dataclasses import astuple
from itertools import count
from pathlib import Path

import pytest

from guide._evaluation.examples import Example, read_folder
from guide._evaluation.label_sets import score_sets
from guide._evaluation.metrics import Confusion, LabelScores, Prediction, compare, score
from guide._evaluation.race import Race
from guide._evaluation.subjects import parse_pair, parse_subject
from guide._tables import UnreadableFile
from guide._tables.labelled import Reading

DATA = Path("data.csv")


def test_scores_of_a_worked_example():
    rankings = ["abc", "abc", "bac", "bca", "", "abc"]
    predictions = [Prediction(list(order), n / 1e3) for n, order in enumerate(rankings, 1)]
    scores = score("aaabbc", predictions, top_k=5)
    assert (scores.examples, scores.failed, scores.accuracy) == (6, 1, 0.5)
    assert scores.top_k == pytest.approx({1: 3 / 6, 2: 4 / 6, 3: 5 / 6})
    assert scores.labels == {
        "a": LabelScores(3, precision=2 / 3, recall=2 / 3, f1=2 / 3),
        "b": LabelScores(2, precision=0.5, recall=0.5, f1=0.5),
        "c": LabelScores(1, precision=None, recall=0, f1=0),
    }
    assert scores.macro_f1 == pytest.approx(7 / 18)
    assert scores.confusions == [Confusion("a", "b", 1), Confusion("c", "a", 1)]
    assert (scores.latency_ms["p50"], scores.latency_ms["p99"]) == pytest.approx((3, 6))


@pytest.mark.parametrize(
    ("wins", "losses", "p_value"), [(0, 0, 1), (5, 0, 2 / 32), (2, 8, 112 / 1024), (900, 900, 1)]
)
def test_the_chance_of_a_difference_is_binomial(wins, losses, p_value):
    first = [True] * wins + [False] * losses
    comparison = compare([*first, True, False], [*(not right for right in first), True, False])
    assert (comparison.only_first_right, comparison.only_second_right) == (wins, losses)
    assert comparison.p_value == pytest.approx(p_value)


@pytest.mark.parametrize(
    ("against", "expected"),
    [
        ("@1", ("spam", "1", {})),
        ("1", ("spam", "1", {})),
        ("none", ("spam", "2", {"delegate": "none"})),
        ("num_threads=2,precision=int8", ("spam", "2", {"num_threads": 2, "precision": "int8"})),
        ("ham,delegate=gpu", ("ham", "serving", {"delegate": "gpu"})),
    ],
)
def test_against_takes_what_it_leaves_out_from_the_first(against, expected):
    _, second = parse_pair("spam@2", against, DATA)
    assert (second.target, second.version, second.settings) == expected


def test_a_folder_of_data_does_not_hide_its_target(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("spam").mkdir()
    assert parse_subject("spam", Path("spam/test.csv")).path is None
    assert parse_subject("spam@serving", DATA).path is None
    assert parse_subject("spam", DATA).path == Path("spam")


@pytest.fixture
def folder(tmp_path):
    for name in ("2.TXT", "10.txt", "1.txt", ".hidden.txt", "photo.jpg"):
        (tmp_path / name).write_bytes(f"text of\r\n{name}\r\n".encode("utf-16"))
    return tmp_path


def test_inputs_meet_labels_in_the_order_of_their_names(folder):
    (folder / "Labels.TXT").write_text("a\nb\nc\n\n")
    notes = []
    assert read_folder(folder, None, Reading(notify=notes.append)) == [
        Example("text of\n1.txt", "a"),
        Example("text of\n10.txt", "b"),
        Example("text of\n2.TXT", "c"),
    ]
    assert "10.txt comes before 2.TXT" in notes[0]


def test_a_table_of_labels_names_its_files(folder):
    (folder / "labels.csv").write_text("file;label\nin\\2.txt;b\n1;a\n")
    examples = read_folder(folder, None, Reading())
    assert examples == [Example("text of\n1.txt", "a"), Example("text of\n2.TXT", "b")]


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("labels.txt", "a\nb\n", "2 labels for 3 inputs"),
        ("labels.txt", "a\n\nb\nc\n", "line 2"),
        ("labels.csv", "file,label\n3.txt,a\n", "names no input"),
        ("answers.txt", "a\nb\nc\n", "--labels"),
    ],
)
def test_labels_that_do_not_fit_are_refused(folder, name, content, cause):
    (folder / name).write_text(content)
    with pytest.raises(UnreadableFile, match=cause):
        read_folder(folder, None, Reading())


def test_a_machine_that_slows_down_does_not_decide_a_race():
    moments = count(100)

    def contender(cost):
        async def one_pass():
            return cost * 1.02 ** next(moments)

        return one_pass

    race = Race(seconds_each=0)
    for name, cost in {"first": 1.0, "slow": 2.0, "quick": 0.8}.items():
        asyncio.run(race.time(name, contender(cost)))
    medians = race.medians()
    assert medians["slow"] / medians["first"] == pytest.approx(2.0, rel=0.03)
    assert medians["quick"] / medians["first"] == pytest.approx(0.8, rel=0.03)


def test_label_sets_get_the_usual_averages():
    truths = [["a"], ["a", "b"], [], ["b"], ["a"], []]
    scores = [(0.9, 0.1), (0.5, 0.3), (0.7, 0.0), (0.2, 0.8), (0.1, 0.1)]
    made = [Prediction("ab", scores=each) for each in scores] + [Prediction(failure="too long")]

    result = score_sets(truths, made, threshold=0.5)

    assert (result.accuracy, result.failed) == (pytest.approx(2 / 6), 1)
    assert {kind: astuple(average) for kind, average in result.averages.items()} == {
        "micro": pytest.approx((3 / 4, 3 / 5, 2 / 3)),
        "macro": pytest.approx((5 / 6, 7 / 12, 2 / 3)),
        "weighted": pytest.approx((4 / 5, 3 / 5, 2 / 3)),
    }
    assert list(map(astuple, result.confusions)) == [(None, "a", 1), ("a", None, 1), ("b", None, 1)]
    assert (result.best_threshold, result.best_micro_f1) == (0.3, 0.8)
