"""A record's two copies never bring back a choice that the user has changed."""

import errno
from dataclasses import replace
from pathlib import Path

import pytest

from guide._lifecycle import record_files
from guide._lifecycle.record import Record
from guide._lifecycle.record_files import RecordFiles, key_of
from guide._lifecycle.versions import Origin, Version

VERSION = Version(name="1", digest="d" * 64, source="/models/spam/1", origin=Origin.USER)
PINNED = Record(target="spam", pin=VERSION)


@pytest.fixture
def started(tmp_path):
    def started():
        files = RecordFiles(tmp_path / "state", tmp_path / "cache")
        return files, files.load()

    started()[0].save(PINNED)
    return started


def failing(function, folder, number):
    def fail(path, *arguments, **options):
        if path.is_relative_to(folder):
            raise OSError(number, "It fails")
        return function(path, *arguments, **options)

    return fail


@pytest.mark.parametrize(
    ("saved", "restored"),
    [
        (PINNED, [PINNED]),
        (replace(PINNED, read={"f": VERSION}), [PINNED]),
        (Record(target="spam"), []),
    ],
    ids=["the same", "the same choices", "unpinned"],
)
def test_on_a_full_cache_the_copy_stays_only_while_its_choices_hold(
    started, tmp_path, monkeypatch, saved, restored
):
    full = failing(record_files.write_file, tmp_path / "cache", errno.ENOSPC)
    monkeypatch.setattr(record_files, "write_file", full)
    files, _ = started()
    files.save(saved)
    next(files.folder.glob("*.json")).write_text("{")

    files, records = started()

    assert (records, bool(files.lost)) == (restored, not restored)


def test_a_copy_that_cannot_be_deleted_does_not_undo_a_removal(started, tmp_path, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(Path, "unlink", failing(Path.unlink, tmp_path / "cache", errno.EROFS))
        started()[0].erase(key_of("spam"))

    assert started()[1] == []
    assert [path for path in tmp_path.rglob("*") if path.is_file()] == []


def test_an_unreadable_record_is_not_written_over_and_is_read_later(started, tmp_path, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(Path, "read_bytes", failing(Path.read_bytes, tmp_path, errno.EACCES))
        files, records = started()
        with pytest.raises(OSError, match="It fails"):
            files.save(Record(target="spam"))

    assert (records, files.load_rest(), files.unread) == ([], [PINNED], {})
