"""Reads lists of everyday words out of packages. docs/language-model.md credits them."""

import gzip
import io
import json
import struct
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from tools.language_sources import from_debian, from_npm, from_pypi, members

WordLists = Iterator[tuple[str, dict[str, float]]]
"""A language, and how common each of its words is."""

# These two are read only for languages that wordfreq lacks, or does not tell apart.
_JUSTEXT = (
    "Afrikaans=af Albanian=sq Aragonese=an Armenian=hy Asturian=ast Azerbaijani=az "
    "Basque=eu Belarusian=be Breton=br Cebuano=ceb Chuvash=cv Croatian=hr Esperanto=eo Estonian=et "
    "Galician=gl Georgian=ka Gujarati=gu Haitian=ht Ido=io Igbo=ig Irish=ga Javanese=jv Kannada=kn "
    "Kazakh=kk Korean=ko Kurdish=ku Kyrgyz=ky Latin=la Lombard=lmo Low_Saxon=nds Luxembourgish=lb "
    "Malayalam=ml Maltese=mt Marathi=mr Neapolitan=nap Nepali=ne Newar=new Occitan=oc Quechua=qu "
    "Piedmontese=pms Serbian=sr Sicilian=scn Sundanese=su Swahili=sw Telugu=te Turkmen=tk Uzbek=uz "
    "Volapuk=vo Walloon=wa Waray_Waray=war Welsh=cy West_Frisian=fy Yoruba=yo"
)
_TESSERACT = (
    "afr=af amh=am asm=as aze=az bel=be bre=br cos=co cym=cy epo=eo est=et eus=eu fao=fo "
    "fry=fy gla=gd gle=ga glg=gl hat=ht hrv=hr jav=jv kaz=kk kir=ky kmr=ku lat=la ltz=lb mar=mr "
    "mlt=mt mon=mn mri=mi nep=ne oci=oc pus=ps que=qu san=sa snd=sd sqi=sq srp=sr sun=su swa=sw "
    "tgk=tg tir=ti ton=to uig=ug uzb=uz yid=yi yor=yo"
)
_MOST_WORDS = 140_000
# From Tesseract's tessdatamanager.h and dawg.h.
_WORD_GRAPH, _CHARACTER_SET = 19, 21
_LAST_EDGE, _WORD_END, _FLAG_BITS = 1, 4, 3


def wordfreq(folder: Path) -> WordLists:
    """Words are in groups, each a hundredth of a power of ten rarer than the last."""
    for path, content in members(_wordfreq(folder), r".*/small_\w+\.msgpack\.gz"):
        _, *groups = _unpack(io.BytesIO(gzip.decompress(content)))
        words = {word: 10 ** (-at / 100) for at, group in enumerate(groups) for word in group}
        yield path.name.removeprefix("small_").partition(".")[0], words


def simplified_characters(folder: Path) -> dict[int, str]:
    """The Simplified Chinese form of each Traditional code point."""
    ((_, content),) = members(_wordfreq(folder), r".*/_chinese_mapping\.msgpack\.gz")
    return dict(_unpack(io.BytesIO(gzip.decompress(content))))


def justext(folder: Path) -> WordLists:
    """Each list has the commonest words in order, so Zipf's law gives their frequencies."""
    tags = _tags(_JUSTEXT)
    for path, content in members(from_pypi(folder, "justext", "3.0.2"), r".*/stoplists/.*\.txt"):
        if path.stem in tags:
            words = content.decode().split()
            yield tags[path.stem], {word: 1 / rank for rank, word in enumerate(words, 5)}


def stop_words(folder: Path) -> WordLists:
    package = from_npm(folder, "stopwords-iso", "1.1.0")
    ((_, content),) = members(package, r"package/stopwords-iso\.json")
    for language, words in json.loads(content).items():
        yield language, dict.fromkeys(words, 1)


def tesseract(folder: Path) -> WordLists:
    """Words from the web, without frequencies. Short ones tend to be commoner."""
    for name, language in _tags(_TESSERACT).items():
        package = from_debian(folder, f"tesseract-ocr-{name}")
        ((_, content),) = members(package, r".*\.traineddata")
        words = [word for word in _words_in_graph(content) if word == word.lower()]
        sample = words[:: 1 + len(words) // _MOST_WORDS]
        yield language, {word: 1 / max(len(word), 5) ** 2 for word in sample}


def _tags(pairs: str) -> dict[str, str]:
    return dict(pair.split("=") for pair in pairs.split())


def _wordfreq(folder: Path) -> Path:
    return from_pypi(folder, "wordfreq", "3.1.1")


def _unpack(file: io.BytesIO) -> Any:
    """As much of MessagePack as wordfreq uses."""

    def number(size: int) -> int:
        return int.from_bytes(file.read(size))

    kind = number(1)
    if 0xA0 <= kind <= 0xBF or kind in (0xD9, 0xDA):
        return file.read(kind & 31 if kind <= 0xBF else number(kind - 0xD8)).decode()
    if 0x90 <= kind <= 0x9F or kind == 0xDC:
        return [_unpack(file) for _ in range(kind & 15 if kind <= 0x9F else number(2))]
    if 0x80 <= kind <= 0x8F or kind == 0xDE:
        pairs = range(kind & 15 if kind <= 0x8F else number(2))
        return {_unpack(file): _unpack(file) for _ in pairs}
    if kind <= 0x7F or 0xCC <= kind <= 0xCE:
        return kind if kind <= 0x7F else number(1 << kind - 0xCC)
    raise SystemExit(f"wordfreq has a MessagePack value of type {kind:#x}, which is unknown here.")


def _words_in_graph(data: bytes) -> Iterator[str]:
    """A node is a run of edges. An edge is its next node, then three flags, then a character."""
    offsets = struct.unpack_from(f"<{_CHARACTER_SET + 1}q", data, 4)
    _, size, count = struct.unpack_from("<hii", data, offsets[_WORD_GRAPH])
    edges = struct.unpack_from(f"<{count}Q", data, offsets[_WORD_GRAPH] + 10)
    lines = data[offsets[_CHARACTER_SET] :].split(b"\n", size + 1)[1:-1]
    characters = [line.split()[0].decode() for line in lines]
    bits = size.bit_length()
    waiting = [(0, "")]
    while waiting:
        place, start = waiting.pop()
        flags, character = divmod(edges[place], 1 << bits)
        word = start + characters[character]
        if flags & _WORD_END:
            yield word
        if not flags & _LAST_EDGE:
            waiting.append((place + 1, start))
        if following := flags >> _FLAG_BITS:
            waiting.append((following, word))
