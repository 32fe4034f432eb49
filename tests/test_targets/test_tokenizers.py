import re
import unicodedata

import pytest
from hypothesis import given
from hypothesis import strategies as st

from targets.tflite.bert.tokenizer import OTHER_PUNCTUATION, BertTokenizer
from targets.tflite.nl_classifier import RegexTokenizer

PIECES = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "a", "ab", "##a", "##b", "é", "##é", "-", "中"]
BERT = BertTokenizer([piece.encode() for piece in PIECES])
WORDS = RegexTokenizer(r"[^\w\']+", [b"<PAD> 0", b"<START> 1", b"<UNKNOWN> 2", b"it's 3", b"ok 4"])


@pytest.mark.parametrize(
    ("text", "pieces"),
    [
        ("ABA", "ab ##a"),
        ("é É", "é [UNK]"),
        ("abc a", "[UNK] a"),
        ("\t a-a\r\n", "a - a"),
        ("a中a—a", "a 中 a [UNK] a"),
        ("a\U00020000a\U00011b00a", "a [UNK] a [UNK] a"),
        ("a\va a\xa0a a\0a a😀a", "[UNK] [UNK] [UNK] [UNK]"),
        ("é" * 50, "é" + " ##é" * 49),
        ("é" * 50 + "a", "[UNK]"),
    ],
)
def test_word_pieces(text, pieces):
    ids, _ = BERT.encode(text, 128)
    assert [PIECES[index] for index in ids] == ["[CLS]", *pieces.split(), "[SEP]"]


@given(st.text("abAé中-— \n", max_size=30), st.integers(2, 20))
def test_a_limit_only_cuts_the_end_and_says_so(text, length):
    whole, _ = BERT.encode(text, 1000)
    assert BERT.encode(text, length) == ([*whole[:-1][: length - 1], 3], len(whole) > length)


@pytest.mark.parametrize(
    ("unit", "ids", "truncated"),
    [(" ", [2, 3], False), ("é", [2, 1, 3], False), ("a ", [2, 4, 4, 3], True)],
)
def test_megabytes_of_text(unit, ids, truncated):
    assert BERT.encode(unit * (2 << 20), 4) == (ids, truncated)


def test_punctuation_table_matches_unicode():
    table = re.compile(f"[{OTHER_PUNCTUATION}]")
    for character in map(chr, range(0x80, 0x20000)):
        # Characters newer than either side are unknown to it, so compare the long-settled ones.
        if unicodedata.ucd_3_2_0.category(character) != "Cn":
            assert bool(table.match(character)) == unicodedata.category(character).startswith("P")


@pytest.mark.parametrize(
    ("text", "ids", "truncated"),
    [
        ("it's OK", [1, 3, 2], False),
        ("okéok", [1, 4, 4], False),
        ("...", [1], False),
        ("ok ok ok !", [1, 4, 4, 4], False),
        ("ok ok ok ok", [1, 4, 4, 4], True),
    ],
)
def test_regex_words(text, ids, truncated):
    assert WORDS.encode(text, 4) == (ids, truncated)
