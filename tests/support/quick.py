"""`pytest --quick`: the tests that need nothing from outside, and start few processes."""

import pytest

_LEFT_OUT_FIXTURES = {"home", "shared_daemon", "reference_data"}
# These start a process for each command, load or delivery.
_LEFT_OUT_FILES = ("end_to_end/*", "test_*_commands.py", "test_load_*", "test_lifecycle_*")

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
    is_in_slow_file = any(map(item.path.match, _LEFT_OUT_FILES))
    return _LEFT_OUT_FIXTURES.isdisjoint(item.fixturenames) and not is_in_slow_file
