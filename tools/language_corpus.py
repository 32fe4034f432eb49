"""The built-in language model's languages, and the words that it learns each from.

A *variety* is a language in one script. Those that are none of the model's teach it `und`.
"""

import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from functools import cache
from pathlib import Path

from targets.memory_image.tokens import folded_letters
from tools import language_word_lists as word_lists
from tools.language_sources import Messages, translations

Words = dict[str, float]
"""How common each is."""
Corpus = dict[str, Words]
"""By variety."""

_LANGUAGES_BY_SCRIPT = {
    "LATIN": "af az ca cs cy da de en es et eu fi fil fr ga gd gl ha hr hu id ig is it jv lb lt lv "
    "mi ms mt nl no pl pt ro sk sl so sq sv sw tk tr uz vi yo zu",
    "CYRILLIC": "be bg kk ky mk mn ru sr tg uk",
    "ARABIC": "ar fa ps sd ug ur",
    "DEVANAGARI": "hi mr ne",
    "ARMENIAN": "hy",
    "BENGALI": "bn",
    "CJK": "zh",
    "CJK HIRAGANA KATAKANA IDEOGRAPHIC": "ja",
    "ETHIOPIC": "am",
    "GEORGIAN": "ka",
    "GREEK": "el",
    "GUJARATI": "gu",
    "GURMUKHI": "pa",
    "HANGUL": "ko",
    "HEBREW": "he",
    "KANNADA": "kn",
    "KHMER": "km",
    "LAO": "lo",
    "MALAYALAM": "ml",
    "MYANMAR": "my",
    "ORIYA": "or",
    "SINHALA": "si",
    "TAMIL": "ta",
    "TELUGU": "te",
    "THAI": "th",
}
_SCRIPTS = {
    language: tuple(scripts.split())
    for scripts, languages in _LANGUAGES_BY_SCRIPT.items()
    for language in languages.split()
}
LANGUAGES = sorted(_SCRIPTS)
_SECOND_SCRIPTS = {"sr-Latn": ("LATIN",), "zh-Hant": ("CJK",)}
_VARIETIES = {"sr-latn": "sr-Latn", "zh-hant": "zh-Hant", "zh-tw": "zh-Hant", "zh-hk": "zh-Hant"}
_TODAYS_TAGS = {"in": "id", "iw": "he", "nb": "no", "tl": "fil"}
# So near to one of the model's languages that calling them `und` would cost it that language.
# The sources' Greenlandic is largely Danish.
_LEFT_OUT = {"bcc", "bs", "dty", "hrx", "kl", "lki", "lrc", "mzn", "nn", "pcm", "sco", "skr", "yue"}

# Each kind of source's share of a variety's words. One with few words gets less.
_SHARES = {"wordfreq": 12, "messages": 4, "justext": 3, "tesseract": 3, "stop": 1, "written": 2}
_FEWEST_WORDS, _ENOUGH_WORDS = 30, 1_000
# Software repeats its own jargon, so a word's count in messages is flattened by this power.
_DAMPING = 0.7
_EVERYDAY_DAMPING = 0.9
# A word that this many languages share is a brand or was left untranslated.
_INTERNATIONAL = 22
# A word this frequent in one of wordfreq's languages is a stray in another's list from the web.
_STRAY = 5e-6
# About the share of a word that one message has, in a language with many.
_ONE_MESSAGE = 2e-5

_MARKUP = re.compile(
    r"<[^>]*>|&\w+;|\S+://\S+|%(\(\w+\))?[-.$\d]*[a-z]|\{\w*\}"  # Tags, links and placeholders
    r"|\{\s*\w+,\s*(plural|select)\s*,|\b(zero|one|two|few|many|other)\s*\{"  # ICU's plurals
)
_TO_LATIN = str.maketrans(
    dict(zip("абвгдђежзијклмнопрстћуфхцчш", "abvgdđežzijklmnoprstćufhcčš", strict=True))
    | {"љ": "lj", "њ": "nj", "џ": "dž"}
)
_TO_CYRILLIC = {latin: chr(cyrillic) for cyrillic, latin in _TO_LATIN.items()}


def todays_tag(language: str) -> str:
    return _TODAYS_TAGS.get(language, language)


def label_of(variety: str) -> str:
    if variety in _SECOND_SCRIPTS:
        return variety.partition("-")[0]
    return variety if variety in _SCRIPTS else "und"


def read_corpus(folder: Path) -> Corpus:
    """`folder` keeps the downloads."""
    sources = {
        "wordfreq": _from_lists(word_lists.wordfreq(folder), _EVERYDAY_DAMPING),
        "messages": _from_messages(translations(folder).values()),
        "justext": _from_lists(word_lists.justext(folder)),
        "tesseract": _from_lists(word_lists.tesseract(folder)),
        "stop": _from_lists(word_lists.stop_words(folder)),
        "written": written_words(),
    }
    everyday = sources["wordfreq"]
    for corpus in sources.values():
        if serbian := corpus.get("sr"):
            latin = corpus.setdefault("sr-Latn", {})
            for word, share in serbian.items():
                spelling = word.translate(_TO_LATIN)
                latin[spelling] = latin.get(spelling, 0) + share
    everyday |= _serbian_and_croatian(everyday.pop("sh"), sources)
    everyday["zh-Hant"] = _traditional(everyday["zh"], sources["messages"]["zh-Hant"], folder)
    web = sources.pop("tesseract")
    return _mix(sources | {"tesseract": _without_strays(web, everyday, _mix(sources))})


def _without_strays(web: Corpus, everyday: Corpus, known: Corpus) -> Corpus:
    """A list from the web has words of larger languages and of neighbours, and misread ones."""
    least = _STRAY**_EVERYDAY_DAMPING
    strays = {word for words in everyday.values() for word in words if words[word] > least}
    strays |= everyday["en"].keys()
    kept = {}
    for variety, words in web.items():
        own = known.get(variety, {})
        usual = {run for word in own for run in _triples(word)}
        kept[variety] = {
            word: share
            for word, share in words.items()
            if word not in strays
            and (len(own) < 2 * _ENOUGH_WORDS or len(_triples(word) - usual) <= len(word) // 6)
        }
    return kept


def _triples(word: str) -> set[tuple[str, ...]]:
    return set(zip(f"^{word}", word, f"{word[1:]}$", strict=False))


def _mix(sources: Mapping[str, Corpus]) -> Corpus:
    mixed: Corpus = defaultdict(lambda: defaultdict(float))
    for source, corpus in sources.items():
        for variety, words in corpus.items():
            share = _SHARES[source] * min(len(words) / _ENOUGH_WORDS, 1) ** 0.5
            total, into = sum(words.values()), mixed[variety]
            for word, frequency in words.items():
                into[word] += share * frequency / total
    names = sorted(mixed.keys() - _LEFT_OUT)
    return {name: dict(mixed[name]) for name in names if len(mixed[name]) >= _FEWEST_WORDS}


def written_words() -> Corpus:
    words: dict[str, Counter[str]] = defaultdict(Counter)
    for line in Path(__file__).with_name("language_written.txt").read_text("utf-8").splitlines():
        if line and not line.startswith("#"):
            variety, *items = line.split()
            words[variety].update(items)
    return {variety: _tokens(variety, counts) for variety, counts in words.items()}


def _from_lists(lists: word_lists.WordLists, damping: float = 1) -> Corpus:
    return {
        todays_tag(tag): _tokens(todays_tag(tag), {w: n**damping for w, n in words.items()})
        for tag, words in lists
    }


def _from_messages(sources: Iterable[Messages]) -> Corpus:
    corpus: Corpus = defaultdict(lambda: defaultdict(float))
    for messages in sources:
        for variety, words in _count_words(messages).items():
            # The square root keeps a large source from drowning a small one.
            scale = sum(count**_DAMPING for count in words.values()) ** -0.5
            for word, count in words.items():
                corpus[variety][word] += scale * count**_DAMPING
    return dict(corpus)


def _count_words(messages: Messages) -> Corpus:
    texts: dict[str, set[str]] = defaultdict(set)
    for locale, message in messages:
        tag = locale.lower().replace("_", "-")
        texts[_VARIETIES.get(tag) or todays_tag(tag.partition("-")[0])].add(message)
    counts = {}
    for variety, own in texts.items():
        translated = own if variety == "en" else own - texts["en"]
        text = _MARKUP.sub(" ", "\n".join(sorted(translated)))
        counts[variety] = _tokens(variety, Counter(text.split()))
    spread = Counter(word for words in counts.values() for word in words if len(word) > 3)
    for word in [word for word, varieties in spread.items() if varieties >= _INTERNATIONAL]:
        for variety in counts.keys() - {"en"}:
            counts[variety].pop(word, None)
    return {variety: words for variety, words in counts.items() if words}


def _tokens(variety: str, words: Mapping[str, float]) -> Words:
    """As the model reads them, and without the letters of other scripts."""
    letters = Counter(b"".join(folded_letters(" ".join(words))).decode())
    scripts = (_SCRIPTS | _SECOND_SCRIPTS).get(variety)
    if scripts is None:
        scripts = tuple(script_of(letter) for letter, _ in letters.most_common(1))
    scripts += ("COMBINING", "MODIFIER")
    foreign = {ord(letter): " " for letter in letters if not script_of(letter).startswith(scripts)}
    tokens: Words = defaultdict(float)
    for word, frequency in words.items():
        for token in b" ".join(folded_letters(word)).decode().translate(foreign).split():
            tokens[token] += frequency
    return dict(tokens)


@cache
def script_of(letter: str) -> str:
    return unicodedata.name(letter, "?").split()[0]


def _serbian_and_croatian(both: Words, sources: Mapping[str, Corpus]) -> Corpus:
    """wordfreq has one list for the two, whose words are shared out as the other sources do."""
    messages, web = sources["messages"], sources["tesseract"]
    totals = {variety: sum(messages[variety].values()) for variety in ("hr", "sr-Latn")}

    def evidence(variety: str, word: str) -> float:
        in_messages = messages[variety].get(word, 0) / totals[variety]
        return in_messages + _ONE_MESSAGE * ((word in web[variety]) + 0.2)

    ratios = {word: evidence("sr-Latn", word) / evidence("hr", word) for word in both}
    # A small difference is one of the sources' topics. A large one is of the languages.
    odds = {word: 1 if 0.25 < ratio < 4 else ratio**2 for word, ratio in ratios.items()}
    for word in both:
        # Where Croatian has mlijeko and mjesto, Serbian has mleko and mesto.
        short = re.sub("(?<=[^aeiou])i?je(?=.)", "e", word)
        is_pair = short != word and 0.2 < both.get(short, 0) / both[word] < 10
        if is_pair and word not in messages["sr-Latn"] and short not in messages["hr"]:
            odds[word], odds[short] = 0.01, 100
    serbian = {word: share * odds[word] / (1 + odds[word]) for word, share in both.items()}
    cyrillic = {
        re.sub("lj|nj|dž|.", lambda found: _TO_CYRILLIC.get(found[0], "?"), word): share
        for word, share in serbian.items()
    }
    return {
        "hr": {word: share - serbian[word] for word, share in both.items()},
        "sr-Latn": serbian,
        "sr": {word: share for word, share in cyrillic.items() if "?" not in word},
    }


def _traditional(simplified: Words, seen: Words, folder: Path) -> Words:
    """Where a character has several Traditional forms, this takes the one most often seen."""
    uses = Counter("".join(seen))
    forms: dict[int, str] = {}
    for point, simple in sorted(word_lists.simplified_characters(folder).items()):
        if len(simple) == 1 and uses[chr(point)] >= uses[forms.get(ord(simple), simple)]:
            forms[ord(simple)] = chr(point)
    return {word.translate(forms): share for word, share in simplified.items()}
