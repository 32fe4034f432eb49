"""What the first release stored must open in every later one. Never edit these samples."""

import hashlib
import json
import pickle

from guide import Target
from guide._lifecycle.record_files import RecordFiles
from model_cache.store import SnapshotStore

VERSION = {
    "name": "5",
    "digest": "d" * 64,
    "source": "/models/spam/5",
    "origin": "user",
    "signers": ["a" * 64],
    "has_card": True,
    "may_grow": False,
    "expires_at": None,
}
RECORD = {
    "target": "spam",
    "history": [
        {
            "version": VERSION,
            "profile": {
                "executor": "BertModelExecutor",
                "tasks": ["classify"],
                "num_threads": 1,
                "delegate": "xnnpack",
                "notes": [],
            },
            "options": {"num_threads": None, "delegate": "auto", "precision": "exact"},
            "since": 1798200000.0,
        }
    ],
    "pin": VERSION,
    "rolled_back": ["e" * 64],
    "read": {"f" * 32: VERSION},
}


def test_a_v1_record_opens_and_is_written_back_whole(tmp_path):
    path = tmp_path / "v1" / "targets" / "4ba410f2a35cba88.json"
    path.parent.mkdir(parents=True)
    path.write_text(json.dumps(RECORD))
    records = RecordFiles(tmp_path, tmp_path / "cache")

    (record,) = records.load()
    records.save(record)

    assert (record.pin.name, record.rolled_back) == ("5", ("e" * 64,))
    assert record.history[0].version == record.pin == record.read["f" * 32]
    assert records.load() == [record]


def test_a_v1_snapshot_opens(tmp_path):
    files = {"a/one": b"1", "two": b"2"}
    listing = "".join(f"{hashlib.sha256(data).hexdigest()}  {n}\n" for n, data in files.items())
    digest = hashlib.sha256(listing.encode()).hexdigest()
    for name, data in files.items():
        path = tmp_path / "state" / "v1" / "snapshots" / digest / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(data)

    folder = SnapshotStore(tmp_path / "cache", tmp_path / "state").open_to_load(digest).folder

    assert {name: (folder / name).read_bytes() for name in files} == files


def test_a_pickled_target_gains_the_newer_fields():
    pickled = b"cguide._results\nTarget\n)\x81N}(Vname\nVspam\nVstate\nVidle\nVversion\nV5\nu\x86b."
    assert pickle.loads(pickled) == Target(name="spam", state="idle", version="5")
