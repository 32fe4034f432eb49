"""The built-in language model's languages, and the words that it learns each from."""

import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Iterable
from pathlib import Path

from targets.memory_image.tokens import folded_letters
from tools.language_sources import Messages, all_sources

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
    language: (*scripts.split(), "COMBINING", "MODIFIER")
    for scripts, languages in _LANGUAGES_BY_SCRIPT.items()
    for language in languages.split()
}
LANGUAGES = sorted(_SCRIPTS)

_MARKUP = re.compile(
    r"<[^>]*>|&\w+;|\S+://\S+|%(\(\w+\))?[-.$\d]*[a-z]|\{\w*\}"  # Tags, links and placeholders
    r"|\{\s*\w+,\s*(plural|select)\s*,|\b(zero|one|two|few|many|other)\s*\{"  # ICU's plurals
)
_KANA = re.compile("[\u3041-\u30ff]")
_TODAYS_TAGS = {"in": "id", "iw": "he", "nb": "no", "tl": "fil"}
# A word that this many languages share is a brand or was left untranslated.
_INTERNATIONAL = 22


def todays_tag(language: str) -> str:
    return _TODAYS_TAGS.get(language, language)


def read_corpus(folder: Path) -> dict[str, dict[str, Counter[str]]]:
    """How often each word occurs, by language and then by source. `folder` keeps the downloads."""
    corpus: dict[str, dict[str, Counter[str]]] = {language: {} for language in LANGUAGES}
    for source, messages in all_sources(folder).items():
        for language, words in _count_words(messages).items():
            corpus[language][source] = words
    return corpus


def _count_words(messages: Messages) -> dict[str, Counter[str]]:
    texts: dict[str, set[str]] = defaultdict(set)
    for locale, message in messages:
        texts[todays_tag(re.split("[-_]", locale)[0])].add(message)
    counts = {
        language: _words_in(texts[language] - (set() if language == "en" else texts["en"]), scripts)
        for language, scripts in _SCRIPTS.items()
    }
    spread = Counter(word for words in counts.values() for word in words if len(word) > 3)
    for word in [word for word, languages in spread.items() if languages >= _INTERNATIONAL]:
        for language in counts.keys() - {"en"}:
            counts[language].pop(word, None)
    # Menus and emoji names are often kanji alone, but elsewhere such text is nearly always Chinese.
    counts["ja"] = Counter({word: n for word, n in counts["ja"].items() if _KANA.search(word)})
    return {language: words for language, words in counts.items() if words}


def _words_in(messages: Iterable[str], scripts: tuple[str, ...]) -> Counter[str]:
    text = b" ".join(folded_letters(_MARKUP.sub(" ", "\n".join(sorted(messages))))).decode()
    foreign = [item for item in set(text) if not unicodedata.name(item, "").startswith(scripts)]
    return Counter(text.translate(dict.fromkeys(map(ord, foreign), " ")).split())
