"""The performance page holds one whole run, or is left alone."""

import pytest

from tools.bench import __main__ as command
from tools.bench import page
from tools.bench.errors import CannotMeasure
from tools.bench.report import Comparison, Report, figure
from tools.bench.sections import SECTIONS

OLD = "".join(
    f"Prose.\n<!-- bench: {name} -->\nold figures\n<!-- end -->\n"
    for name in ("run", "first", "second", "goals")
)


def winning(report):
    report.bars.at_least("A win", 2, 1)
    return r"new \1 figures"


def losing(report):
    report.bars.at_least("A loss", 0.5, 1)
    return "poor figures"


def without_its_peer(report):
    report.bars.at_least("Half measured", 2, 1)
    raise CannotMeasure("Install the peer.")


@pytest.fixture
def pages(tmp_path, monkeypatch):
    """The published page, and where other runs go."""
    (published := tmp_path / "performance.md").write_text(OLD)
    monkeypatch.setattr(page, "PAGE", published)
    monkeypatch.setattr(command, "WORKSPACE", tmp_path / "build")
    return published, tmp_path / "build" / "performance.md"


def test_whole_run_replaces_every_figure_and_keeps_the_prose(pages):
    assert command.main([], {"first": winning, "second": winning}) == 0
    text = pages[0].read_text()
    assert ("old" in text, text.count(r"new \1 figures"), text.count("Prose.")) == (False, 2, 4)


def test_missed_goal_is_published_and_fails_the_command(pages):
    assert command.main([], {"first": winning, "second": losing}) == 1
    assert "| A loss | 0.500 | at least 1 | **missed** |" in pages[0].read_text()


@pytest.mark.parametrize("arguments", [["first"], ["--short"], ["first", "--short", "second"]])
def test_partial_or_short_run_leaves_the_page_alone(pages, capsys, arguments):
    published, draft = pages
    assert command.main(arguments, {"first": winning, "second": winning}) == 0
    assert published.read_text() == OLD
    assert "is unchanged" in capsys.readouterr().err
    assert "old figures" not in draft.read_text()
    assert " ".join(arguments) in draft.read_text()


def test_failed_section_is_named_and_the_rest_still_run(pages, capsys):
    published, draft = pages
    assert command.main([], {"first": without_its_peer, "second": winning}) == 1
    assert published.read_text() == OLD
    assert "first was not measured: Install the peer." in capsys.readouterr().err
    assert "A win" in draft.read_text()
    assert "Half measured" not in draft.read_text()


def test_unknown_section_lists_the_known(pages, capsys):
    with pytest.raises(SystemExit, match="2"):
        command.main(["third"], {"first": winning, "second": winning})
    assert "Choose from first, second" in capsys.readouterr().err


def test_lost_marker_is_found_before_anything_is_measured(pages):
    with pytest.raises(CannotMeasure, match="markers for third"):
        command.main([], {"third": pytest.fail})


def test_missing_reference_data_names_the_setting(pages, capsys, monkeypatch, tmp_path):
    monkeypatch.setenv("GUIDE_REFERENCE_DATA", str(tmp_path))
    assert command.main([], {"first": SECTIONS["topics"]}) == 1
    assert "Set GUIDE_REFERENCE_DATA" in capsys.readouterr().err


def test_real_page_has_one_place_for_each_section():
    names = [*SECTIONS, "run", "goals"]
    text = page.filled(page.PAGE.read_text(), {name: f"[{name}!]" for name in names})
    assert [text.count(f"[{name}!]") for name in names] == [1] * len(names)
    assert page.NOT_MEASURED not in text


def test_comparison_is_with_the_best_peer_and_a_loss_says_so():
    report = Report()
    assert report.compare("Speed", "case", {"slow": 3, "quick": 0.5}) == "**0.500×, a loss**"
    assert report.comparisons == [Comparison("Speed", "case", "quick", 0.5)]


@pytest.mark.parametrize(
    ("value", "text"),
    [(0.0, "0"), (5, "5"), (0.000012345, "0.0000123"), (9.996, "10.0"), (12345.6, "12,346")],
)
def test_figures_have_three_digits_and_no_exponent(value, text):
    assert figure(value) == text
