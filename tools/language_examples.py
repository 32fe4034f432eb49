"""Makes the texts that the built-in language model learns from: phrases, and what is no prose."""

import re
import string
import unicodedata
from collections.abc import Iterable, Iterator, Sequence
from itertools import count, groupby, islice
from random import Random
from typing import NamedTuple

import numpy as np

from targets.memory_image.prose import NAME, OPERATOR, prose_of
from targets.memory_image.tokens import folded_letters
from tools.language_corpus import Corpus, Words, label_of, script_of, written_words

# In letters. A word or two that could be a known language's probably is, so others start longer.
_LENGTHS, _UNKNOWN_LENGTHS, _GREETING_LENGTHS = (4, 80), (10, 80), (2, 20)

_OWN_SCRIPT = "am bn el gu hy ka km kn ko lo ml my or pa si ta te th"
# Where a phrase could be either, the language that more people write is the better guess.
# A language that has a script to itself needs few examples.
_WEIGHTS = {
    5: "en",
    2.5: "de es fr it ja pt ru",
    1.6: "ar hi id nl pl tr zh",
    1.3: "hr",
    0.7: "he sr zh-Hant",
    0.25: _OWN_SCRIPT,
}
_WEIGHT_OF = {name: weight for weight, names in _WEIGHTS.items() for name in names.split()}
_UNKNOWN_WEIGHT, _WELL_ATTESTED = 0.2, 5_000
_FEW_WORDS, _SPLICES, _SPLICED_SHARE = 22_000, 20_000, 0.4
_WRITTEN_WEIGHT = 0.05
_CODE = ("program", "shell", "sql")

_UNSPACED = {"ja", "zh", "zh-Hant"}
_KANJI = re.compile("[\u4e00-\u9fff々]{2,}")
_POINTS = {
    "ar": "\u064e\u064e\u064f\u0650\u0651\u0652",
    "he": "\u05b0\u05b4\u05b6\u05b7\u05b8\u05b9\u05b5\u05b2\u05bc\u05c1",
}
_ACCENTS = re.compile("[\u0300-\u036f]")
_PLAIN_LETTERS = str.maketrans(
    {"ł": "l", "đ": "d", "ı": "i", "ø": "o", "æ": "ae", "ð": "d", "þ": "th", "ə": "e", "ħ": "h"}
    | {"ɓ": "b", "ɗ": "d", "ƙ": "k", "œ": "oe"}
)
_UMLAUTS = str.maketrans({"ä": "ae", "ö": "oe", "ü": "ue"})
_KEYBOARDS = (
    *[("qwertyuiop", "asdfghjkl", "zxcvbnm")] * 6,
    ("azertyuiop", "qsdfghjklm", "wxcvbn"),
    ("йцукенгшщзхъ", "фывапролджэ", "ячсмитьбю"),
)
_ALPHABETS = (*[string.ascii_lowercase] * 8, "abcdef", "acgt", "абвгдежзиклмнопрстуфхцчшщыэюя")
_LETTER_KINDS = ("aeiou", "bcdfghjklmnprstvwyz", "аеиоуыэя", "бвгджзклмнпрстфхцчш")


class Source(NamedTuple):
    label: str
    weight: float
    texts: Iterator[str]
    """Endless."""


def sources(corpus: Corpus, code: Iterable[str], seed: int) -> list[Source]:
    random = Random(seed)
    return [*_languages(corpus, random), *_no_language(corpus, code, random)]


def _languages(corpus: Corpus, random: Random) -> Iterator[Source]:
    english = _words({word: share**0.5 for word, share in corpus["en"].items()}, random)
    written = written_words()

    def texts(variety: str, words: Words, lengths: tuple[int, int]) -> Iterator[str]:
        is_known = label_of(variety) != "und"
        for text in _phrases(variety, words, random, lengths if is_known else _UNKNOWN_LENGTHS):
            if variety in _CODE:
                yield _as_code(text, english, random)
            else:
                yield _as_typed(text, variety, english, random)

    for variety, words in corpus.items():
        label, weight = label_of(variety), _weight(variety, len(words))
        if len(words) < _FEW_WORDS and variety not in _CODE:
            words = _with_splices(words, random)
        yield Source(label, weight, texts(variety, words, _LENGTHS))
        if variety in written:
            greetings = texts(variety, written[variety], _GREETING_LENGTHS)
            yield Source(label, _WRITTEN_WEIGHT * max(weight, 1), greetings)
    for variety in [*_OWN_SCRIPT.split(), "ja"]:
        syllables = (word[: random.randint(1, 2)] for word in _words(corpus[variety], random))
        yield Source(variety, 0.12 if variety in ("ja", "ko") else 0.03, syllables)
    kanji = {word: share for word, share in corpus["ja"].items() if _KANJI.fullmatch(word)}
    yield Source("ja", 0.5, _phrases("ja", kanji, random))
    yield Source("ko", 0.02, (random.choice("ㅋㅎㅠㅜ") * random.randint(1, 6) for _ in count()))


def _no_language(corpus: Corpus, code: Iterable[str], random: Random) -> Iterator[Source]:
    known = {name: words for name, words in corpus.items() if label_of(name) != "und"}
    alphabetic = [
        _phrases(name, known[name], random) for name in known if _is_alphabetic(known[name])
    ]
    phrases = (next(random.choice(alphabetic)) for _ in count())
    lines = _lines_of_code(code)
    scripts = _other_scripts({letter for words in known.values() for letter in "".join(words)})
    yield Source("und", 2, (_enciphered(phrase, random) for phrase in phrases))
    yield Source("und", 2.5, (_gibberish(random) for _ in count()))
    yield Source("und", 0.3, map(_misdecoded, phrases))
    yield Source("und", 2, (random.choice(lines) for _ in count()))
    yield Source("und", 1, (_random_words(random.choice(scripts), random) for _ in count()))


def _weight(variety: str, words: int) -> float:
    if label_of(variety) != "und":
        return _WEIGHT_OF.get(variety, 1)
    share = 1.5 if variety in _CODE else min(words / _WELL_ATTESTED, 1) ** 0.4
    return _UNKNOWN_WEIGHT * float(share)


def _words(words: Words, random: Random) -> Iterator[str]:
    items, bounds = np.array(list(words), object), np.cumsum(list(words.values()))
    generator = np.random.default_rng(random.getrandbits(64))
    while True:
        yield from items[bounds.searchsorted(generator.random(4_096) * bounds[-1])]


def _with_splices(words: Words, random: Random) -> Words:
    """Adds words that start as one does and end as another, or every new word would be `und`."""
    drawn = _words({word: share**0.5 for word, share in words.items()}, random)
    spliced, share = dict(words), _SPLICED_SHARE * sum(words.values()) / _SPLICES
    for _ in range(_SPLICES):
        first, second = next(drawn), next(drawn)
        cut = random.randrange(len(first))
        while first[cut] not in second and random.random() < 0.9:
            second = next(drawn)
        word = first[:cut] + second[second.find(first[cut]) :]
        spliced[word] = spliced.get(word, 0) + share
    return spliced


def _length(random: Random, lengths: tuple[int, int] = _LENGTHS) -> int:
    shortest, longest = lengths
    return int(shortest * (longest / shortest) ** random.random())


def _phrases(
    variety: str, words: Words, random: Random, lengths: tuple[int, int] = _LENGTHS
) -> Iterator[str]:
    """Of random words. No feature spans two, so their order is moot."""
    gap, letters_per_character = ("", 3) if variety in _UNSPACED else (" ", 1)
    drawn = _words(words, random)
    while True:
        text, length = next(drawn), _length(random, lengths) // letters_per_character
        while len(text) < length:
            text += gap + next(drawn)
        yield text[:length] if length > 8 and random.random() < 0.3 else text


def _as_typed(text: str, variety: str, english: Iterator[str], random: Random) -> str:
    """People leave accents out, draw words out, and name products and code in any language."""
    chance = random.random()
    if chance < (0.3 if variety == "vi" else 0.15):
        text = _without_accents(text.translate(_UMLAUTS) if variety == "de" else text)
        if chance < 0.08 and (points := _POINTS.get(variety)):
            text = "".join(letter + random.choice(points) * (letter != " ") for letter in text)
    elif chance > 0.98:
        at = random.randrange(len(text))
        text = text[:at] + text[at] * random.randint(2, 4) + text[at:]
    for _ in range(min(len(text.encode()) // 15, 2)):
        chance = random.random()
        if chance < 0.1:
            text += " " + next(english)
        elif chance < 0.16:
            text += " " + random.choice([NAME, NAME, OPERATOR])
    return text


def _as_code(text: str, english: Iterator[str], random: Random) -> str:
    """Between its keywords come marks, and English names."""
    extras = [random.choice([NAME, OPERATOR, next(english), next(english)]) for _ in text[12::12]]
    return " ".join([text, *extras])


def _without_accents(text: str) -> str:
    if max(text) >= "\u0400" and not re.search("[a-z]", text):
        return text  # Cyrillic й is a letter of its own.
    return _ACCENTS.sub("", unicodedata.normalize("NFD", text)).translate(_PLAIN_LETTERS)


def _is_alphabetic(words: Words) -> bool:
    return any(letter in "".join(_LETTER_KINDS) for letter in "".join(islice(words, 50)))


def _enciphered(text: str, random: Random) -> str:
    """As pronounceable as a language, and none that exists."""
    table: dict[int, int] = {}
    for kind in _LETTER_KINDS:
        table |= str.maketrans(kind, "".join(random.sample(kind, len(kind))))
    return text.translate(table) if len(text) > 8 else _gibberish(random)


def _misdecoded(text: str) -> str:
    """UTF-8 read as Windows-1252. Text that survives that is replaced by code."""
    garbled = text.encode().decode("cp1252", "ignore")
    return garbled if len(garbled) > 1.3 * len(text) else NAME


def _gibberish(random: Random) -> str:
    chance, length = random.random(), _length(random) // 2 + 3
    if chance < 0.35:
        return _random_words(random.choice(_ALPHABETS), random)
    rows = random.choice(_KEYBOARDS)
    if chance < 0.45:
        return "".join(random.choices("".join(rows), k=random.randint(1, 3))) * (length // 2 + 1)
    if chance < 0.7:  # A finger drawn along the keys.
        text = ""
        while len(text) < length:
            row = random.choice([*rows, string.ascii_lowercase])[:: random.choice([1, 1, 1, -1])]
            start = random.choice([0, random.randrange(len(row) - 2)])
            text += row[start : start + random.randint(3, 12)] + random.choice(["", " "])
        return text
    return _random_words(rows[1] * random.choice([2, 9]) + rows[0] + rows[2], random)


def _random_words(letters: Sequence[str], random: Random) -> str:
    spaces = random.choice([0, 0.15, 0.2])
    drawn = random.choices(letters, k=_length(random) // 2 + 3)
    return "".join(letter + " " * (random.random() < spaces) for letter in drawn)


def _other_scripts(known: set[str]) -> list[list[str]]:
    """The letters of each script that none of the languages has, and of each page of 128."""
    names = {script_of(letter) for letter in known}
    letters = (letter for letter in map(chr, range(0x250, 0x11000)) if letter.isalpha())
    others = [
        letter
        for letter in letters
        if script_of(letter) not in names and folded_letters(letter) == [letter.encode()]
    ]
    runs = (list(run) for _, run in groupby(others, lambda c: (script_of(c), ord(c) >> 7)))
    # All that is past U+FFFF is one page to the model, so a few such scripts stand for the rest.
    long = [run for run in runs if len(run) > 5]
    return [run for at, run in enumerate(long) if run[0] <= "\uffff" or at % 4 == 0]


def _lines_of_code(files: Iterable[str]) -> list[str]:
    """Those without comments or quoted sentences, which are English."""
    english = re.compile(r"^\W*(#|//|/?\*|\"\"\")|(?:[A-Za-z]+,? ){4}| # | // ")
    lines = {line.strip() for file in files for line in file.splitlines() if len(line) < 100}
    marked = (
        prose_of(line) for line in sorted(lines) if line.isascii() and not english.search(line)
    )
    return [line for line in marked if NAME in line or OPERATOR in line]
