"""Pins, rollbacks and last good models, when what is stored is damaged or cannot be written."""

import os
import shutil
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import pytest

from guide import GuideError, ModelFileNotValid, UnsupportedTask
from guide._cli.inputs import daemon_channel
from guide._client import calls
from tests.support.models import answering, model, steady_calls, wait_until_answering
from tools.home import wait_for


@pytest.fixture
def command(daemon, monkeypatch):
    """As `guide pin spam` and its kin, without a process for each."""
    monkeypatch.setenv("GUIDE_HOME", str(daemon.paths.home))

    def command(method, **parameters):
        with daemon_channel(start=False) as channel:
            return channel.call(calls.control(method, target="spam", **parameters))

    return command


@pytest.fixture
def pinned(daemon, command):
    """Version 1 is pinned, and 2 would serve otherwise."""
    daemon.drop("spam/1.tflite", model("one"))
    command("Pin")
    daemon.drop("spam/2.tflite", model("two"))
    return daemon


def warnings(daemon):
    return " ".join(daemon.client.get_status().warnings)


def cut_in_half(files):
    for file in files:
        os.truncate(file, file.stat().st_size // 2)


def test_a_pin_outlives_one_copy_of_its_record_and_its_model_outlives_both(pinned, command):
    paths, kept = pinned.paths, pinned.paths.state / "v1/snapshots" / pinned.status("spam").digest
    (pinned.models / "spam/1.tflite").unlink()
    pinned.kill()
    cut_in_half(paths.state.glob("v1/targets/*.json"))
    assert answering(pinned.start()) == "one"
    assert "spam was damaged or missing, and is restored" in warnings(pinned)

    pinned.stop()
    shutil.rmtree(paths.cache)
    shutil.rmtree(paths.state / "v1/targets")
    for _ in range(2):
        pinned.stop()
        assert answering(pinned.start()) == "two"
        assert "The record of spam is damaged or missing" in warnings(pinned)
    pinned.drop("other.tflite", b"")
    pinned.guide("remove", "other", check=True)  # It waits for garbage to be collected.
    pinned.client.add("spam", kept)
    assert answering(pinned) == "one"

    (mark,) = paths.state.glob("v1/targets/*.damaged")
    mark.unlink()
    wait_for(lambda: not warnings(pinned))


def test_a_change_that_cannot_be_stored_is_refused_whole(pinned, command, tmp_path):
    records = pinned.paths.state / "v1/targets"
    (tmp_path / "m").write_bytes(model("other"))
    changes = [partial(command, method) for method in ("Unpin", "Rollback", "Remove")]
    changes += [partial(command, "Pin", version="2")]
    changes += [partial(pinned.client.add, "other", tmp_path / "m")]

    records.rename(tmp_path / "records")
    records.touch()
    for change in changes:
        with pytest.raises(GuideError, match=r"cannot be (stored|written)") as refusal:
            change()
        assert str(records.parent) in refusal.value.message
        assert answering(pinned) == "one"
    assert sorted(path.name for path in pinned.models.rglob("*")) == [
        "1.tflite",
        "2.tflite",
        "spam",
    ]

    records.unlink()
    wait_for(lambda: list(records.glob("*.json")) and not warnings(pinned))
    command("Rollback")
    pinned.kill()
    assert answering(pinned.start()) == "two"


def test_a_pin_never_brings_a_removed_target_back(pinned, command):
    with ThreadPoolExecutor() as pool:
        pinning = [pool.submit(command, "Pin", version=version) for version in "21"]
        command("Remove")
    assert all(isinstance(each.exception(), GuideError | None) for each in pinning)
    pinned.kill()

    assert pinned.start().status("spam") is None


def test_writing_to_a_loaded_model_costs_no_call_and_no_pin(pinned):
    status = pinned.status("spam")
    copies = [
        root / "v1/snapshots" / status.digest for root in (pinned.paths.cache, pinned.paths.state)
    ]
    wait_for(lambda: pinned.guide("status", "--check").returncode == 0)

    with steady_calls(pinned) as seen:
        for copy in copies:
            with (copy / "1.tflite").open("r+b") as file:
                file.write(model("bad"))
        pinned.wait_until("spam", lambda now: now.pid not in (None, status.pid))

    assert seen == {("1", "one")}
    wait_for(lambda: all(read(copy / "1.tflite") == model("one") for copy in copies))


def read(path):
    try:
        return path.read_bytes()
    except FileNotFoundError:  # It is being replaced.
        return None


def test_a_last_good_model_with_no_delivery_outlives_a_cut_in_the_cache(daemon):
    daemon.drop("spam.tflite", model("good"))
    wait_until_answering(daemon, "good")
    file = daemon.paths.cache / "v1/snapshots" / daemon.status("spam").digest / "spam.tflite"
    daemon.drop("spam.tflite", b"broken")
    wait_for(
        lambda: file.stat().st_nlink == 1 and list(daemon.paths.state.rglob("snapshots/*/spam*"))
    )

    os.truncate(file, 0)

    assert answering(daemon) == "good"


def test_the_built_in_model_needs_no_cache_and_an_add_names_it(home, tmp_path):
    (home.paths.cache / "v1").symlink_to(tmp_path / "unmounted")
    (tmp_path / "m").write_bytes(model("m"))

    result = home.start().client.classify("language", "Das ist ein ganz gewöhnlicher Satz.")

    assert result.categories[0].label == "de"
    with pytest.raises(GuideError, match=str(home.paths.cache)):
        home.client.add("spam", tmp_path / "m")


def test_a_record_that_claims_a_call_does_not_hide_that_the_model_lacks_it(daemon):
    daemon.drop("spam.tflite", model("m"))
    answering(daemon)
    daemon.stop()
    for path in daemon.paths.state.glob("v1/targets/*.json"):
        path.write_text(path.read_text().replace('"classify"', '"classify", "embed"'))
    assert "embed" in daemon.start().status("spam").tasks

    with pytest.raises(UnsupportedTask, match="cannot embed"):
        daemon.client.embed("spam", ["x"])
    assert "embed" not in daemon.status("spam").tasks


def test_a_refused_add_leaves_nothing(shared_daemon, tmp_path):
    (tmp_path / "m").write_bytes(model("m")[:200])

    with pytest.raises(ModelFileNotValid, match=str(tmp_path / "m")):
        shared_daemon.client.add("refused", tmp_path / "m")

    assert shared_daemon.status("refused") is None
    assert list(shared_daemon.models.iterdir()) == []
    assert list(shared_daemon.paths.home.glob("*/v1/snapshots/*/m")) == []


def test_adds_at_once_all_succeed(daemon, tmp_path):
    def add(number):
        (tmp_path / f"m{number}").write_bytes(model(f"m{number}"))
        return daemon.client.add("spam", tmp_path / f"m{number}").version

    with ThreadPoolExecutor() as pool:
        assert sorted(pool.map(add, range(3))) == ["1", "2", "3"]
