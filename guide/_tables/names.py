"""How people name columns and spell labels."""

import re
import unicodedata

# In each, the first is the usual name, and wins over the others.
TEXT_NAMES = (
    *("text", "texts", "sentence", "message", "review", "comment", "content", "body", "tweet"),
    *("input", "query", "utterance", "description", "title", "subject", "feedback", "host", "url"),
)
LABEL_NAMES = ("label", "labels", "class", "category", "target", "sentiment", "intent", "tag")
FILE_NAMES = ("file", "filename", "file name", "path", "name", "input")
USUAL_NAMES = frozenset({*TEXT_NAMES, *LABEL_NAMES, *FILE_NAMES, "id", "date", "language"})

_WHOLE_NUMBER = re.compile(r"(-?\d+)[.,]0+")


def name_key(name: str) -> str:
    """Equal for two spellings of one name."""
    return " ".join(unicodedata.normalize("NFKC", name).casefold().replace("_", " ").split())


def label_key(label: str) -> str:
    """Equal for two spellings of one label, such as `Spam.` and `spam`, or `1.0` and `1`."""
    key = name_key(label)
    whole = _WHOLE_NUMBER.fullmatch(key)
    return whole[1] if whole else key.rstrip(".") or key
