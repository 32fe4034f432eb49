"""`pytest --quick`: the tests that need nothing from outside, and start few processes."""

import pytest

# A daemon for one test costs seconds, where one that a module shares is paid for once.
_LEFT_OUT_FIXTURES = {"home", "reference_data"}
# These start Python for each command that they run.
_LEFT_OUT_FILES = "end_to_end/test_*_command*.py"

_is_on = False


def skip_if_on():
    """For whatever a test needs from outside, before it is looked for."""
    if _is_on:
        pytest.skip("--quick uses nothing from outside")


def pytest_addoption(parser):
    parser.addoption("--quick", action="store_true", help=__doc__)


def pytest_configure(config):
    global _is_on
    _is_on = config.getoption("quick")


def pytest_collection_modifyitems(config, items):
    if _is_on:
        config.hook.pytest_deselected(items=[item for item in items if not _is_quick(item)])
        items[:] = filter(_is_quick, items)


def _is_quick(item):
    return _LEFT_OUT_FIXTURES.isdisjoint(item.fixturenames) and not item.path.match(_LEFT_OUT_FILES)
