"""Passages fit, cover the text, and end where a reader would end them."""

import re
from itertools import pairwise

import pytest
from hypothesis import given
from hypothesis import strategies as st

from guide import LimitExceeded
from guide._worker.passages import Cursor, Splitter
from targets.executor import Window


def words(text):
    return len(text.split())


def utf8(text):
    return len(text.encode())


def word_pieces(text):
    """As in WordPiece, a very long word is one unknown token."""
    return sum(1 if len(word) > 100 else -(-len(word) // 3) for word in text.split())


def passages_of(text, count, room, overlap=0, part=1 << 30):
    found, cursor, stop = [], Cursor(), part
    while cursor.covered < len(text):
        window, start = Window(count, room, room), cursor.start
        splitter = Splitter(text[start:stop], start, stop >= len(text), window, overlap)
        if step := splitter.next(cursor):
            found.append(step[0])
            cursor = step[1]
        stop = max(splitter.needed, cursor.start + part)
    return found


def texts_of(text, *arguments):
    return [text[start:end] for start, end, _ in passages_of(text, *arguments)]


PIECES = ["a", "word ", " ", "\n", "\n\n", ". A", "。", "日本", "ที่", "é", "👩‍👩‍👧", "🇫🇷", "x" * 120]


@given(
    st.lists(st.sampled_from(PIECES), min_size=1, max_size=150).map("".join),
    st.sampled_from([words, utf8, word_pieces]),
    st.integers(4, 60),
    st.integers(0, 3),
)
def test_passages_fit_and_cover_the_text_whatever_parts_it_comes_in(text, count, room, overlap):
    found = passages_of(text, count, room, overlap)
    assert (found[0].start, found[-1].end) == (0, len(text))
    assert all(count(text[start:end]) == tokens <= room for start, end, tokens in found)
    for one, other in pairwise(found):
        assert one.start < other.start <= one.end < other.end
        assert count(text[other.start : one.end]) <= overlap
        assert overlap or other.start == one.end
    assert len(found) == 1 or count(text) > room
    assert passages_of(text, count, room, overlap, part=7) == found


@pytest.mark.parametrize(
    ("count", "room", "expected"),
    [
        (words, 8, ["One two. Three four.\r\n\r\n", "Five six. Seven eight nine."]),
        (words, 12, ["Title\n\n", "A b c d e f. G h i j k l.\n\n", "End."]),
        (words, 8, ["Title\n\nA b c d e f. ", "G h i j k l."]),
        (words, 6, ["A b\nc d. ", "E f, e.g. g\nh."]),
        (words, 4, ["milk\nbrown eggs\n", "rye bread"]),
        (words, 3, ["a b c ", "d e"]),
        (len, 12, ["今天天气很好。", "「我们去公园吧！」", "好的，走吧。"]),
        (len, 12, ["สวัสดีครับ ", "ยินดีต้อนรับ"]),
    ],
)
def test_a_passage_ends_at_the_strongest_boundary(count, room, expected):
    assert texts_of("".join(expected), count, room) == expected


@pytest.mark.parametrize("unit", ["e\u0301\u0323", "👩🏽‍🚀", "🇫🇷", "เก้", "น้ำ", "क्षि", "각", "1️⃣"])
def test_what_reads_as_one_character_is_not_torn(unit):
    for room in range(utf8(unit), 3 * utf8(unit)):
        for each in texts_of(unit * 9, utf8, room, room // 2):
            assert re.fullmatch(f"({unit})+", each)


def test_overlap_repeats_whole_words():
    assert texts_of("a b c d e f g h", words, 4, 2) == ["a b c d ", "c d e f ", "e f g h"]


@pytest.mark.parametrize("unit", [" ", "x"])
def test_overlap_does_not_creep_through_what_has_few_tokens(unit):
    text = "a" + unit * 9000 + " the end" * 300
    assert len(passages_of(text, word_pieces, 200, 20)) < 10


def test_a_sparse_text_that_fits_is_one_passage():
    assert len(passages_of("a" + " " * 200_000 + "b" * 200_000, word_pieces, 5, part=100)) == 1


def test_a_character_that_cannot_fit_is_refused():
    with pytest.raises(LimitExceeded, match="Character 2 "):
        passages_of("a🙂", utf8, 3)


@pytest.mark.parametrize("unit", ["Some words. ", "x", "日", " " * 999 + "a", "🇫🇷", "\u0301"])
@pytest.mark.parametrize("count", [utf8, word_pieces])
def test_each_character_is_tokenised_a_bounded_number_of_times(unit, count):
    text, read = unit * (100_000 // len(unit)) + " the end" * 300, []
    passages_of(text, lambda each: read.append(len(each)) or count(each), 200)
    assert sum(read) < 25 * len(text)
