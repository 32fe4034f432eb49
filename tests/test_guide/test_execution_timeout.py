"""The default limit on one input grows with a model's length. One that is set is kept."""

import pytest

from guide._settings.model import TargetSettings
from tools.home import temporary_home


@pytest.mark.parametrize(
    ("options", "most_tokens", "expected"),
    [
        ({}, None, 10_000),
        ({}, -1, 10_000),
        ({}, 128, 10_000),
        ({}, 512, 10_000),
        ({}, 10**9, 160_000),
        ({"precision": "int8"}, 8192, 160_000),
        ({"execution_timeout_ms": 10_000}, 8192, 10_000),
        ({"execution_timeout_ms": 0}, 8192, 0),
    ],
)
def test_timeout(options, most_tokens, expected):
    assert TargetSettings().with_options(options).timeout_ms(most_tokens) == expected
    assert TargetSettings(**options).with_options({}).timeout_ms(most_tokens) == expected


def test_config_says_when_the_timeout_grows():
    with temporary_home() as home:
        home.configure("[targets.spam]\nexecution_timeout_ms = 10000\n")
        rows = [row for row in home.guide("config").stdout.splitlines() if "execution_" in row]
    assert ["for each 512 tokens" in row for row in rows] == [True, False]
