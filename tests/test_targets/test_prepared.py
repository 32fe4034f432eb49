import errno

import pytest

from targets import prepared
from targets.prepared import prepare_once


def build(folder):
    (folder / "result").write_text("sound")


def full_disk(folder):
    (folder / "result").write_text("half")
    raise OSError(errno.ENOSPC, "No space left on device")


def test_sound_entry_is_reused_without_a_write(tmp_path):
    def stamps():
        return {path: path.stat().st_mtime_ns for path in [tmp_path, *tmp_path.rglob("*")]}

    folder, before = prepare_once(tmp_path, "kind", {}, build), stamps()
    assert prepare_once(tmp_path, "kind", {}, full_disk) == folder
    assert stamps() == before


@pytest.mark.parametrize("name", ["result", "checksums.json"])
@pytest.mark.parametrize("damage", [lambda path: path.write_text("wrong"), lambda p: p.unlink()])
def test_damaged_entry_is_made_again(tmp_path, name, damage):
    damage(prepare_once(tmp_path, "kind", {}, build) / name)
    folder = prepare_once(tmp_path, "kind", {}, lambda new: (new / "result").write_text("again"))
    assert (folder / "result").read_text() == "again"


def test_failed_build_leaves_nothing(tmp_path):
    with pytest.raises(OSError, match="No space"):
        prepare_once(tmp_path, "kind", {}, full_disk)
    assert not any(tmp_path.iterdir())


@pytest.mark.parametrize("part", ["_cpu", "code_version"])
def test_entry_is_not_trusted_on_another_cpu_or_version(tmp_path, monkeypatch, part):
    first = prepare_once(tmp_path, "kind", {}, build)
    monkeypatch.setattr(prepared, part, lambda: ["another"])
    assert prepare_once(tmp_path, "kind", {}, build) != first


def test_settings_get_entries_of_their_own_within_a_bound(tmp_path):
    assert len({prepare_once(tmp_path, "kind", {"threads": n}, build) for n in range(6)}) == 6
    assert len(list(tmp_path.iterdir())) == 3


def test_first_of_two_racing_builds_stands(tmp_path):
    def overtaken(folder):
        prepare_once(tmp_path, "kind", {}, build)
        (folder / "result").write_text("late")

    assert (prepare_once(tmp_path, "kind", {}, overtaken) / "result").read_text() == "sound"
