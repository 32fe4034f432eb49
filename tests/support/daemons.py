"""Fixtures that give a test a real daemon."""

import pytest

from tools.sandbox import temporary_sandbox

# Deliveries settle sooner than by default, to keep the suite quick.
QUICK = "[daemon]\nsettle_seconds = 0.2\n"


@pytest.fixture
def home():
    """A home with no daemon yet."""
    with temporary_sandbox() as sandbox:
        sandbox.configure(QUICK)
        yield sandbox


@pytest.fixture
def daemon(home):
    return home.start()


@pytest.fixture(scope="module")
def shared_daemon():
    """For tests that leave the settings and each other's targets alone."""
    with temporary_sandbox() as sandbox:
        sandbox.configure(QUICK)
        yield sandbox.start()
