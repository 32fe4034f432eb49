"""Things that tests need from outside. A missing one skips the test, but fails it in CI."""

import os

import pytest

from tests.support import quick
from tools.reference_data import SETTING, reference_folder


def require(is_present, reason):
    quick.skip_if_on()
    if is_present:
        return
    if os.environ.get("CI"):
        pytest.fail(reason, pytrace=False)
    pytest.skip(reason)


@pytest.fixture(scope="session")
def reference_data():
    folder = reference_folder()
    require((folder / "topics").is_dir(), f"no reference data in {folder}: set {SETTING}")
    return folder
