"""The tables that Unicode's data gave are those that each maker's code holds."""

import numpy as np
import pytest

from targets import characters
from targets.characters import tables


@pytest.mark.parametrize(
    ("name", "table", "otherwise"),
    [
        ("letters_chromium", tables.CHROMIUM_LETTERS, 0),
        ("letters_mediapipe", tables.LETTERS_6_3, 0),
        ("scripts_android", tables.ANDROID_SCRIPTS, 103),
    ],
    ids=["chromium", "mediapipe", "android"],
)
def test_every_code_point_agrees(reference_data, name, table, otherwise):
    theirs = np.full(0x110000, otherwise)
    for line in (reference_data / f"chrome/tables/{name}.tsv").read_text().splitlines()[1:]:
        first, last, value = [*line.split(), 1][:3]
        theirs[int(first, 16) : int(last, 16) + 1] = int(value)
    ours = characters.by_code_point(table, otherwise).take(np.arange(0x110000), mode="clip")
    np.testing.assert_array_equal(ours, theirs)


@pytest.mark.parametrize(
    ("table", "lowered"),
    [(tables.LOWER_CASES_6_3, "iσǆⅰᎠᲐ"), (tables.CHROMIUM_LOWER_CASES, "iσǅⅠꭰᲐ")],
    ids=["6.3", "chromium"],
)
def test_lower_case_is_that_of_its_own_unicode(table, lowered):
    assert "İΣǅⅠᎠᲐ".translate(characters.lower_cases(table)) == lowered
