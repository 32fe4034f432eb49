"""Writes targets/characters/tables.py from Unicode's data and ICU's script numbers.

Usage: python -m tools.character_tables [UCD_FOLDER [USCRIPT_H]]

The defaults are where Debian 12's unicode-data (15.0) and libicu-dev put them. An older Unicode is
the characters of that age, with the few properties that have changed since put back.
"""

import re
import sys
import textwrap
from collections.abc import Iterable, Iterator, Mapping
from itertools import groupby, pairwise
from pathlib import Path

_OUTPUT = Path(__file__).parents[1] / "targets/characters/tables.py"
_HEADER = '''\
"""Written by tools/character_tables.py. All numbers are hexadecimal, and ranges inclusive.

From the Unicode Character Database and ICU, copyright Unicode, Inc., under the Unicode licence.
"""
'''

# Characters whose category later changed, with the version that changed it.
_BECAME_LETTERS = {8.0: [*range(0x19B0, 0x19C1), 0x19C8, 0x19C9], 12.0: [0x1CF2, 0x1CF3]}
_BECAME_MARKS = {9.0: [0x1885, 0x1886]}
_BECAME_HAN_IN_14 = (0x16FE2, 0x16FE3)
_LONGEST_GAP = 4
"""Android's script table runs over this many unassigned code points, to have fewer ranges."""


class Database:
    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self.ages = {point: float(age) for point, age in self.property("DerivedAge.txt").items()}
        self.categories = self.property("extracted/DerivedGeneralCategory.txt")

    def rows(self, name: str) -> Iterator[list[str]]:
        for line in (self._folder / name).read_text().splitlines():
            if content := line.partition("#")[0].strip():
                yield [field.strip() for field in content.split(";")]

    def property(self, name: str) -> dict[int, str]:
        values: dict[int, str] = {}
        for points, value in self.rows(name):
            first, _, last = points.partition("..")
            values |= dict.fromkeys(range(int(first, 16), int(last or first, 16) + 1), value)
        return values

    def letters(self, version: float) -> set[int]:
        def changed_later(changes: Mapping[float, list[int]]) -> set[int]:
            return {point for when, points in changes.items() if when > version for point in points}

        known = (point for point, age in self.ages.items() if age <= version)
        letters = {point for point in known if self.categories[point].startswith("L")}
        return letters - changed_later(_BECAME_LETTERS) | changed_later(_BECAME_MARKS)

    def lower_cases(self, version: float) -> dict[int, int]:
        rows = (row for row in self.rows("UnicodeData.txt") if row[13])
        pairs = ((int(row[0], 16), int(row[13], 16)) for row in rows)
        return dict(pair for pair in pairs if max(map(self.ages.__getitem__, pair)) <= version)


def chromium_letters(unicode: Database) -> set[int]:
    """Its table was made without expanding most of the ranges in UnicodeData.txt."""
    letters = unicode.letters(9.0)
    rows = list(unicode.rows("UnicodeData.txt"))
    for first, last in pairwise(rows):
        if re.match(r"<(CJK Ideograph Extension|Tangut).*First>", first[1]):
            members = sorted(letters.intersection(range(int(first[0], 16), int(last[0], 16) + 1)))
            letters.difference_update(members[1:-1])
    return letters


def android_scripts(unicode: Database, header: str) -> dict[int, int]:
    numbers = {code: int(n) for n, code in re.findall(r"= *(\d+), */\* (\w{4}) \*/", header)}
    codes = {row[2]: row[1] for row in unicode.rows("PropertyValueAliases.txt") if row[0] == "sc"}
    names = unicode.property("Scripts.txt") | dict.fromkeys(_BECAME_HAN_IN_14, "Common")
    known = sorted(point for point in names if unicode.ages[point] <= 13.0)
    scripts = {
        point: numbers[codes[names[point]]]
        for point in known
        if names[point] not in ("Common", "Inherited")
    }
    for before, after in pairwise(known):
        is_within_script = before in scripts and names[before] == names[after]
        if is_within_script and after - before - 1 <= _LONGEST_GAP:
            scripts |= dict.fromkeys(range(before + 1, after), scripts[before])
    return scripts


def _ranges(points: Iterable[int]) -> Iterator[str]:
    for _, run in groupby(enumerate(sorted(points)), lambda each: each[1] - each[0]):
        members = [point for _, point in run]
        yield f"{members[0]:X}-{members[-1]:X}"


def _runs(values: Mapping[int, int]) -> Iterator[str]:
    for value, points in groupby(sorted(values), values.__getitem__):
        yield from (f"{each}:{value:X}" for each in _ranges(points))


def _pairs(mapping: Mapping[int, int]) -> Iterator[str]:
    return (f"{before:X}:{after:X}" for before, after in sorted(mapping.items()))


def main(
    folder: str = "/usr/share/unicode", header: str = "/usr/include/unicode/uscript.h"
) -> None:
    unicode = Database(Path(folder))
    upper_cases = {
        point: lower
        for point, lower in unicode.lower_cases(9.0).items()
        if unicode.categories[point] == "Lu"
    }
    tables = {
        "LETTERS_6_3": _ranges(unicode.letters(6.3)),
        "LOWER_CASES_6_3": _pairs(unicode.lower_cases(6.3)),
        "CHROMIUM_LETTERS": _ranges(chromium_letters(unicode)),
        "CHROMIUM_LOWER_CASES": _pairs(upper_cases),
        "ANDROID_SCRIPTS": _runs(android_scripts(unicode, Path(header).read_text())),
    }
    parts = [
        f'\n{name} = """\n{textwrap.fill(" ".join(items), 100, break_on_hyphens=False)}\n"""\n'
        for name, items in tables.items()
    ]
    _OUTPUT.write_text("".join([_HEADER, *parts]))


if __name__ == "__main__":
    main(*sys.argv[1:])
