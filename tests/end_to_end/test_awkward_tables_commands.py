"""Tables with no rows, quotes in TSV, and labels that are several or spelled in another form."""

import json
import unicodedata

import pytest

from guide._tables import WhichLabels
from guide._tables.opening import open_texts
from guide._tables.several_labels import LabelCells
from targets.memory_image.model_file import map_model
from tools.tiny_models import keyword_classifier, word_vector_classifier

TICKETS = "text,label\n" + "".join(
    f"invoice {n},billing\nhurry {n},urgent\nhurry invoice {n},billing; urgent\n" for n in "abcde"
)
COMPOSED, DECOMPOSED = (unicodedata.normalize(form, "légitime") for form in ("NFC", "NFD"))


@pytest.fixture(scope="module")
def daemon(shared_daemon):
    shared_daemon.drop("page_topics_v2.tflite", word_vector_classifier(("1", "2")))
    return shared_daemon


@pytest.fixture
def saved(tmp_path):
    def save(name, content):
        (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        return tmp_path / name

    return save


@pytest.mark.parametrize(
    ("command", "header", "added"),
    [
        (["topics"], "rank,domain", "topics,names,source,version,error"),
        (["topics"], "id,url", "topics,names,source,version,error"),
        (["classify", "language"], "id,text", "label,score,version,error"),
    ],
)
def test_a_table_with_only_a_header_gives_no_rows(daemon, saved, command, header, added):
    result = daemon.guide(*command, "--file", saved("empty.csv", f"{header}\r\n"))
    assert (result.returncode, result.stdout, result.stderr) == (0, f"{header},{added}\n", "")


@pytest.mark.parametrize(
    "line",
    ['15" wide\t1', '"Hi" she said\t1', '"Hi"\t1', '"15"" wide"\t1', '"a\tb"\t1', '"open\t1'],
)
def test_a_tsv_row_comes_back_as_it_was_written(saved, line):
    with open_texts(saved("a.tsv", f'text\tsize (")\n{line}\nshort "row"\n'), "text") as texts:
        rows = [texts.table.format_row(row, {"label": '7"'}) for row in texts.table.rows()]
        assert texts.table.format_header(["label"]) == 'text\tsize (")\tlabel\n'
    assert rows == [f'{line}\t7"\n', 'short "row"\t\t7"\n']


@pytest.mark.parametrize(
    ("cells", "separator"),
    [
        (["billing;urgent", "other"], ";"),
        (["billing|urgent", "billing"], "|"),
        (["['billing', 'urgent']", "['billing']"], ","),
        (["billing urgent", "billing", "Urgent"], " "),
        (["billing/urgent", "billing", "urgent"], "/"),
        (
            ["Food, Drink", "Arts|Music", "Arts|Film", "/News", "/News/Local", "spam", "not spam"],
            "",
        ),
    ],
)
def test_only_labels_that_look_like_several_raise_the_question(cells, separator):
    if separator:
        with pytest.raises(WhichLabels) as caught:
            LabelCells().check(cells)
        assert f"--label-separator {separator!r}" in caught.value.message
        assert LabelCells(separator).labels_in(cells[0]) == ["billing", "urgent"]
    else:
        LabelCells().check(cells)
    LabelCells().check(cells, known=cells)


def test_train_asks_about_several_labels_and_takes_either_answer(daemon, saved, tmp_path):
    command = ["train", saved("tickets.csv", TICKETS), "-o", output := tmp_path / "tickets.model"]

    asked = daemon.guide(*command)
    assert (asked.returncode, "--whole-labels" in asked.stderr, output.exists()) == (2, True, False)

    assert "accuracy: 100.0%" in daemon.guide(*command, "--label-separator", ";").stdout
    assert map_model(output).labels == ["billing", "urgent"]
    daemon.guide(*command, "--whole-labels", check=True)
    assert map_model(output).labels == ["billing", "billing; urgent", "urgent"]


def test_eval_asks_too_and_then_credits_any_of_a_texts_labels(daemon, saved):
    model = saved("m.tflite", keyword_classifier({"urgent": ["hurry"], "billing": ["invoice"]}))
    command = ["eval", model, saved("tickets.csv", TICKETS), "--json"]

    assert daemon.guide(*command).returncode == 2
    assert json.loads(daemon.guide(*command, "--label-separator=;").stdout)["accuracy"] == 1


def test_labels_in_either_normal_form_are_one(daemon, saved, tmp_path):
    data = saved("data.csv", f"text,label\ngood,{COMPOSED}\ngood news,{DECOMPOSED}\nbad,spam\n")
    model = saved("m.tflite", keyword_classifier({DECOMPOSED: ["good"], "spam": ["bad"]}))

    assert json.loads(daemon.guide("eval", model, data, "--json").stdout)["accuracy"] == 1
    daemon.guide("train", data, "-o", tmp_path / "m.model", check=True)
    assert map_model(tmp_path / "m.model").labels == [COMPOSED, "spam"]
