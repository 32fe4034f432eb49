import csv
import io

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from guide._tables import UnreadableFile, WhichColumn
from guide._tables.labelled import Reading, read_labelled
from guide._tables.lines import LineReader, read_lines
from guide._tables.opening import open_texts, read_table

PAIRS = [
    ("good news, café day", "pos"),
    ('a "bad" idea; truly', "neg"),
    ("two\nlines of praise", "pos"),
    ("awful weather today", "neg"),
]
ROWS = [[str(number), *pair] for number, pair in enumerate(PAIRS, 1)]
HEADER = ["id", "text", "label"]


def as_csv(rows, **dialect):
    output = io.StringIO()
    csv.writer(output, **dialect).writerows(rows)
    return output.getvalue()


CLEAN = as_csv([HEADER, *ROWS])


@pytest.fixture
def saved(tmp_path):
    def save(content, name="data.csv"):
        path = tmp_path / name
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    return save


def pairs_in(path, *columns, **options):
    return read_labelled(path, Reading(*columns, **options))


def entries(path, column=None, **options):
    with open_texts(path, column, **options) as texts:
        return [entry for batch in texts.batches() for entry in batch]


def texts_in(path, column=None, **options):
    found = entries(path, column, **options)
    assert not any(entry.problem for entry in found)
    return [entry.text for entry in found]


SAVED_FORMS = {
    "clean": CLEAN,
    "semicolons": as_csv([HEADER, *ROWS], delimiter=";"),
    "tabs": as_csv([HEADER, *ROWS], delimiter="\t"),
    "bars": as_csv([HEADER, *ROWS], delimiter="|"),
    "all quoted": as_csv([HEADER, *ROWS], quoting=csv.QUOTE_ALL),
    "old Mac": CLEAN.replace("\r\n", "\r"),
    "doubled returns": CLEAN.replace("\r\n", "\r\r\n"),
    "padded": as_csv([HEADER, *ROWS], delimiter="|", quoting=csv.QUOTE_ALL).replace("|", ", "),
    "separator hint": f"sep=,\n{CLEAN}",
    "title": f"Reviews, 2024\n\n{CLEAN}",
    "title that is a column's name": f"Text\n{CLEAN}",
    "padded title": f"Reviews,,\n,,\n{CLEAN}",
    "comments": f"# Exported: today\n# By: someone, somewhere, somehow\n{CLEAN}",
    "group names": f"Row,Review,Review\n{CLEAN}",
    "fenced": f"```csv\n{CLEAN}```\n",
    "empty rows": as_csv([HEADER, *ROWS[:2], [], ["", "", ""], *ROWS[2:], ["", "", ""]]),
    "trailing separator": as_csv([[*row, ""] for row in [HEADER, *ROWS]]),
    "unnamed index": as_csv([["", "text", "label"], *ROWS]),
    "respelled names": as_csv([["ID", "TEXT ", " Label"], *ROWS]),
    "UTF-8 with a mark": CLEAN.encode("utf-8-sig"),
    "UTF-16": CLEAN.encode("utf-16"),
    "UTF-16 without a mark": CLEAN.encode("utf-16-le"),
    "UTF-32": CLEAN.encode("utf-32"),
}


@pytest.mark.parametrize("form", SAVED_FORMS)
def test_a_table_reads_the_same_however_it_was_saved(saved, form):
    path = saved(SAVED_FORMS[form])
    assert pairs_in(path) == PAIRS
    assert texts_in(path, "text") == texts_in(path, "2") == [text for text, _ in PAIRS]


@pytest.mark.parametrize("rows", [PAIRS, [pair[::-1] for pair in PAIRS]])
@pytest.mark.parametrize("header", [[], [["Satz", "Urteil"]]])
def test_two_columns_need_no_known_names(saved, header, rows):
    assert pairs_in(saved(as_csv([*header, *rows]))) == PAIRS


def test_a_guess_about_the_header_is_told_and_can_be_overruled(saved):
    path = saved("apple,red\nplum,blue\nlime,green\n")
    notes = []
    assert len(pairs_in(path, "1", "2", notify=notes.append)) == 3
    assert notes == ["Line 1 is read as data. If wrong, add --header."]
    assert texts_in(path, "1", has_header=True) == ["plum", "lime"]


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        ("1,,x\n2,some words,y\n3,more words,y\n", ["", "some words", "more words"]),
        ("1,good words,x\n2,text,y\n3,more words,z\n", ["good words", "text", "more words"]),
        ("ann,good words\nbob,message\ncy,more words\n", ["good words", "message", "more words"]),
    ],
)
def test_no_row_is_lost_without_a_header(saved, content, expected):
    assert texts_in(saved(content), "2") == expected


def test_several_columns_are_listed(saved):
    with pytest.raises(WhichColumn, match=r"1 \(id\), 2 \(text\), 3 \(label\)"):
        texts_in(saved(CLEAN))


def test_errors_quote_no_text(saved):
    with pytest.raises(WhichColumn) as raised:
        texts_in(saved(as_csv(ROWS)), "text")
    assert raised.value.message.endswith("1, 2, 3.")


@pytest.mark.parametrize("name", ["notes.txt", "notes"])
def test_prose_with_commas_is_no_table(saved, name):
    assert texts_in(saved("yes, please\nno, thanks\n", name)) == ["yes, please", "no, thanks"]


@pytest.mark.parametrize("name", ["one.csv", "one.tsv"])
def test_one_column_may_hold_unquoted_commas(saved, name):
    path = saved("text\nyes, please\n\nno, thanks\nfine, then\n\n", name)
    assert texts_in(path) == ["yes, please", "", "no, thanks", "fine, then"]


def test_a_tsv_file_needs_no_known_names(saved):
    path = saved("yes, please\t1\nno, thanks\t0\n", "data.tsv")
    assert pairs_in(path) == [("yes, please", "1"), ("no, thanks", "0")]


def test_quotes_are_only_characters_in_unquoted_tsv(saved):
    texts = ['"Fine" he said', '"never closed', "plain", 'a 12"', "end"]
    path = saved("text\tlabel\n" + "".join(f"{text}\tx\n" for text in texts), "data.tsv")
    assert texts_in(path, "text") == texts


def test_a_broken_row_costs_no_other(saved):
    found = entries(saved('id,text\n1,"open\n2,fine\n3,one, two\n4,last\n'), "text")
    assert [entry.text for entry in found] == ["", "fine", "", "last"]
    assert [entry.row.line for entry in found] == [2, 3, 4, 5]
    assert "quotes" in found[0].problem
    assert "3 cells" in found[2].problem


def test_a_legacy_encoding_is_named_and_never_guessed(saved):
    path = saved(CLEAN.encode("cp1252"))
    with pytest.raises(UnreadableFile, match=r"line 2: .*--encoding cp1252"):
        pairs_in(path)
    assert pairs_in(path, encoding="cp1252") == PAIRS


@pytest.mark.parametrize(
    ("content", "name", "cause"),
    [
        (b"PK\x03\x04", "book.xlsx", "Save it as CSV"),
        (b"", "data.csv", "no rows"),
        (b'[\n{"text": "a", "label": "b"}\n]', "data.json", "not JSON Lines"),
        (b'{"text": "a", "label": ["b"]}', "data.jsonl", "line 1: Its label is a list"),
        (b'{"text": "\\ud83d", "label": "b"}', "data.jsonl", "line 1: .* surrogate"),
        (b"one\ntwo\n", "data.txt", "one column"),
    ],
)
def test_other_files_get_their_cause(saved, content, name, cause):
    with pytest.raises(UnreadableFile, match=cause):
        pairs_in(saved(content, name))


def test_json_values_become_labels_and_gaps_are_told(saved):
    lines = ['{"text":"a","label":1}', '{"Label":true,"text":"b"}', "", '{"text":null,"label":0}']
    notes = []
    pairs = pairs_in(saved("\n".join(lines), "data.jsonl"), notify=notes.append)
    assert pairs == [("a", "1"), ("b", "true")]
    assert notes == ["Left out 1 of 3 rows for lack of a text or a label, first on line 4."]


def test_a_label_takes_its_commonest_spelling(saved):
    path = saved("text,label\na,SPAM\nb,spam\nc,spam \nd,spam.\ne,ham\n")
    assert [label for _, label in pairs_in(path)] == ["spam"] * 4 + ["ham"]


class Trickle(io.BytesIO):
    def read1(self, size):
        return super().read1(5)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_lines_do_not_depend_on_where_reads_stop(encoding):
    lines = ["日本語\r\n", "\r\n", "a\u2028b\x0cc\n", "old\r", "🙂🙂🙂\r\n", "end"]
    assert list(LineReader(Trickle("".join(lines).encode(encoding)), "")) == lines


@pytest.mark.parametrize(
    ("text", "saved_as", "named"),
    [
        ("café", "utf-8-sig", "cp1252"),
        ("café", "utf-16", "cp1252"),
        ("é", "utf-8", None),
        ("a", "utf-16-le", None),
        ("“good” words", "utf-16-le", None),
        ("Ελλάδα is Greece", "utf-16-be", None),
    ],
)
def test_a_mark_wins_and_utf16_needs_none(saved, text, saved_as, named):
    assert read_lines(saved(text.encode(saved_as)), named) == [text]


cells = st.text('ab ,;"\r\né', max_size=6)


@settings(max_examples=60, derandomize=True, deadline=None)
@given(st.lists(st.tuples(st.just("1"), cells, cells), min_size=1), st.sampled_from(",;\t"))
def test_rows_come_back_as_they_went_in(rows, separator):
    content = as_csv([HEADER, *rows], delimiter=separator)
    table = read_table(LineReader(io.BytesIO(content.encode()), "data.csv"), ["text"])
    written = "".join(table.format_row(row, {"new": "x"}) for row in table.rows())
    back = csv.reader(io.StringIO(written, newline=""), delimiter=separator)
    assert list(back) == [[*row, "x"] for row in rows]


@pytest.mark.parametrize(
    ("label", "cell"),
    [
        ("=1+1", "'=1+1"),
        ("+1", "'+1"),
        ("-2+3", "'-2+3"),
        ("@SUM(A1)", "'@SUM(A1)"),
        (" =A1", "' =A1"),
        ("＝A1", "'＝A1"),
        ("\t=A1", "\\t=A1"),
        ("-2", "-2"),
    ],
)
def test_nothing_added_is_a_formula(label, cell):
    table = read_table(LineReader(io.BytesIO(b"text\nwords\n"), "data.csv"))
    assert table.format_row(next(table.rows()), {"label": label}) == f"words,{cell}\n"


@pytest.mark.parametrize("separator", ",;")
def test_labelled_tsv_without_tabs_or_header_is_read_by_its_real_separator(tmp_path, separator):
    pairs = [("good food here", "pos"), ("bad food there", "neg"), ("more good food", "pos")]
    (path := tmp_path / "data.tsv").write_text("".join(f"{separator.join(p)}\n" for p in pairs))
    assert pairs_in(path) == pairs
