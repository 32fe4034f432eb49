"""A guide.toml that cannot be followed is refused, and never taken for an empty one."""

import pytest

from guide._settings.toml_file import TomlError, read_card


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("max_tokens = 0", "line 1: max_tokens should be greater than 0"),
        ('max_tokens = "256"', "without quotes"),
        ("max_token = 256", "Did you mean max_tokens"),
        ("a." * 100_000 + "a = 1", "nest too deeply"),
        ("x = {" + "'a' . " * 100_000 + "a = 1}", "nest too deeply"),
    ],
    ids=lambda value: value[:20],
)
def test_bad_card_is_refused(tmp_path, content, cause):
    (tmp_path / "guide.toml").write_text(content)
    with pytest.raises(TomlError, match=cause):
        read_card(tmp_path)


def test_broken_link_is_not_an_absent_card(tmp_path):
    (tmp_path / "guide.toml").symlink_to("gone")
    with pytest.raises(TomlError, match="broken link"):
        read_card(tmp_path)
