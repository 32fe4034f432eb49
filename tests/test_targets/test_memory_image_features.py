"""The vectorised features, against the plain loops that they stand for."""

import unicodedata

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from targets.memory_image.features import NGRAMS, PAGES, SCRIPTS, Extractor, FeatureFunction
from targets.memory_image.tokens import (
    LONGEST_NGRAM,
    android_tokens,
    folded_letters,
    folded_words,
    lay_out,
)
from tests.support.unchecked_text import lay_out_unchecked

ID_DIM = 1_000_003


def murmur(data):
    def times(value):
        return value * 0x5BD1E995 % 2**32

    state = 0xBEEF ^ len(data)
    while len(data) >= 4:
        word, data = times(int.from_bytes(data[:4], "little")), data[4:]
        state = times(state) ^ times(word ^ word >> 24)
    if data:
        state = times(state ^ int.from_bytes(data, "little"))
    state = times(state ^ state >> 13)
    return state ^ state >> 15


def ids_of(function, batch):
    windows = map(Extractor([function]), batch.characters.windows(batch.characters.block))
    return np.concatenate([found.ids[found.is_present] for found in windows]).tolist()


@given(st.lists(st.text(), min_size=1, max_size=3), st.sampled_from([1, 2, 3, 5, LONGEST_NGRAM]))
def test_ngram_ids_are_hashes_of_runs_inside_tokens(texts, size):
    tokens = [f"^{token.decode()}$" for text in texts for token in android_tokens(text)]
    runs = [token[at : at + size] for token in tokens for at in range(len(token) - size + 1)]
    expected = [murmur(run.encode()) % ID_DIM for run in runs]
    assert ids_of(FeatureFunction(NGRAMS, ID_DIM, size), lay_out(texts, android_tokens)) == expected


@given(st.text())
def test_pages_are_the_high_bits_of_code_points(text):
    expected = [min(ord(item), 0xFFFF) >> 7 for item in b"".join(android_tokens(text)).decode()]
    assert ids_of(FeatureFunction(PAGES, ID_DIM), lay_out([text], android_tokens)) == expected


def test_scripts_change_exactly_at_the_ends_of_their_ranges():
    ends = {0x36F: 2, 0x370: 5, 0x3FF: 5, 0x400: 6, 0x4FF: 6, 0x500: 2, 0x58F: 2, 0x590: 7}
    ends |= {0x6FF: 8, 0x700: 2, 0x10FF: 3, 0x1100: 9, 0x11FF: 9, 0x1200: 3, 0x3040: 3, 0x3041: 10}
    ends |= {0x309F: 10, 0x30A0: 11, 0x30FF: 11, 0x3100: 3, 0x61: 1, 0x1F642: 4}
    batch = lay_out(["".join(map(chr, ends))], android_tokens)
    assert ids_of(FeatureFunction(SCRIPTS, 12), batch) == list(ends.values())


@given(st.text())
def test_unchecked_layout_agrees_on_valid_text(text):
    checked, unchecked = lay_out([text], android_tokens), lay_out_unchecked(text.encode())
    function = FeatureFunction(NGRAMS, ID_DIM, 3)
    assert ids_of(function, checked) == ids_of(function, unchecked)
    assert checked.token_bytes == unchecked.token_bytes


@pytest.mark.parametrize(
    ("tokenise", "text", "tokens"),
    [
        (folded_letters, "«GRÖSSE» größe, 42 🙂", "grösse grösse"),
        (folded_letters, "İYİ cafe\u0301\0ＡＢ", "iyi café ab"),
        (folded_letters, "नमस्ते। 你好、世界", "नमस्ते 你好 世界"),
        (folded_words, "WIN £500 now!!🙂", "win £ 500 now ! ! 🙂"),
        (folded_words, "$5^2", "\2 5 \1 2"),
    ],
)
def test_folding_tokenisers(tokenise, text, tokens):
    assert tokenise(text) == tokens.encode().split()


@pytest.mark.parametrize("phrase", ["Tiếng Việt ", "한국어 문장 ", "ございます", "é"])
def test_a_long_text_folds_alike_in_either_normal_form(phrase):
    text = "x" + phrase * 1000
    assert folded_letters(unicodedata.normalize("NFD", text)) == text.lower().encode().split()


def test_a_run_of_accents_is_never_sorted_whole():
    """That would take quadratic time, and would put every accent below before any above."""
    above, below = "\u0301", "\u0316"
    text = "x" + (above + below) * 5000
    (token,) = folded_letters(text)
    assert sorted(token.decode()) == sorted(text)
    assert above in token.decode()[:1000]
