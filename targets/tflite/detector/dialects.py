"""What differs between Chrome's runtime and MediaPipe's, though their graphs do not say so."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass

from targets.characters import tables
from targets.tflite.detector.layers import Int8Layer, XnnpackInt8Layer

_WINDOW_UNITS = 128
_ALIGNMENT = 4

Windows = Iterator[tuple[str, bool]]
"""Each piece of a text that the network sees, and whether that leaves part of the text unread."""


@dataclass(frozen=True, kw_only=True)
class Dialect:
    maker: str
    windows: Callable[[str, int], Windows]
    """Given a text, and how many characters the network takes."""
    reads_all: bool
    letters: str
    lower_cases: str
    most_hashed_bytes: int | None
    int8_layer: type[Int8Layer]
    renamed_labels: Mapping[str, str]


def _chrome_windows(text: str, most: int) -> Windows:
    """As the web's LanguageDetector has them: of 128 UTF-16 units, padded with spaces."""
    units, step = text.encode("utf-16-le"), 2 * _WINDOW_UNITS
    # The two characters that the marks take from each full window do not count as a cut.
    may_cut = most < _WINDOW_UNITS - 2
    for start in range(0, len(units) or 1, step):
        window = units[start : start + step].decode("utf-16-le", "replace")
        padding = " " * (-len(window.encode()) % _ALIGNMENT)
        yield (window + padding)[:most], may_cut and len(window) > most


def _mediapipe_windows(text: str, most: int) -> Windows:
    window = text[:most].partition("\0")[0]
    yield window, len(window) < len(text)


CHROME = Dialect(
    maker="Chrome",
    windows=_chrome_windows,
    reads_all=True,
    letters=tables.CHROMIUM_LETTERS,
    lower_cases=tables.CHROMIUM_LOWER_CASES,
    most_hashed_bytes=7,
    int8_layer=Int8Layer,
    renamed_labels={"unknown": "und", "iw": "he"},
)
MEDIAPIPE = Dialect(
    maker="MediaPipe",
    windows=_mediapipe_windows,
    reads_all=False,
    letters=tables.LETTERS_6_3,
    lower_cases=tables.LOWER_CASES_6_3,
    most_hashed_bytes=None,
    int8_layer=XnnpackInt8Layer,
    renamed_labels={},
)
