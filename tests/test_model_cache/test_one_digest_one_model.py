"""No delivery takes the place of another model by having its digest."""

import hashlib
from functools import partial

import pytest

from model_cache.delivery import DeliveryLimits, look_at
from model_cache.errors import Refused
from model_cache.intake import take_in
from model_cache.store import SnapshotStore

MODEL = {"a": "graph", "b": "settings", "c": "weights"}
A, B, C = (hashlib.sha256(content.encode()).hexdigest() for content in MODEL.values())


@pytest.mark.parametrize(
    "imitation",
    [{"list": f"{A}  a\n{B}  b\n{C}  c\n"}, {f"a\n{B}  b": "graph", "c": "weights"}],
    ids=["its listing", "a line of it in a name"],
)
def test_an_imitation_of_a_folders_listing_is_refused(tmp_path, imitation):
    def add(name, files):
        (tmp_path / name).mkdir()
        for file, content in files.items():
            (tmp_path / name / file).write_text(content)
        delivery = look_at(tmp_path / name, max_files=3)
        return store.add(partial(take_in, delivery, limits=DeliveryLimits())).digest

    store = SnapshotStore(tmp_path / "cache", tmp_path / "state")
    with pytest.raises(Refused, match="list of checksums"):
        add("imitation", imitation)
    snapshot = store.open_to_load(add("model", MODEL)).folder
    assert {file.name: file.read_text() for file in snapshot.iterdir()} == MODEL
