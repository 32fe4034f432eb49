import hashlib
import os

import pytest

from model_cache.checksums import parse_sums
from model_cache.chrome import read_model_info
from model_cache.delivery import DeliveryLimits, look_at
from model_cache.drop_folder import DropFolder, versions_at
from model_cache.errors import StillChanging
from model_cache.intake import take_in
from model_cache.leftovers import is_leftover

LEFTOVERS = """
    model.tflite.crdownload model.tflite.part model.tflite.download .model.tflite.Xy12Ab
    .syncthing.model.tflite.tmp ~syncthing~model.tmp model.sync-conflict-20260101-120000-AB.tflite
    model.tflite~ #guide.toml# .guide.toml.swp .git model.tflite.dpkg-new model.tflite.rpmsave
    .ansible_tmp1a2bmodel.tflite model.tflite.1234.2026-01-01@12:00:00~ ._model.tflite .DS_Store
    __MACOSX Thumbs.db model.tflite:Zone.Identifier
""".split()  # noqa: SIM905


def test_leftovers_are_told_from_models():
    assert [name for name in LEFTOVERS if not is_leftover(name)] == []
    assert not any(
        map(is_leftover, ["model.tflite", "__model__", "part", "SHA256SUMS", "1_Pooling"])
    )


def test_a_scan_finds_every_form_of_delivery(tmp_path):
    names = ["One.tflite", "two/m", "two/sub/m", "two/3.zip", "two/04/m", "two/v5/m", "none/.git/m"]
    for name in names:
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).touch()
    (tmp_path / "two" / "sub" / "loop").symlink_to("..")
    os.mkfifo(tmp_path / "two" / "pipe")
    (tmp_path / "dangling").symlink_to("nowhere")

    found = DropFolder(tmp_path, str.lower).scan(max_files=9)

    assert {
        target: [(d.number, [file.name for file in d.files], bool(d.flaw)) for d in deliveries]
        for target, deliveries in found.items()
    } == {
        "dangling": [(None, [], True)],
        "one": [(None, ["One.tflite"], False)],
        "two": [
            (4, ["m"], False),
            (3, ["3.zip"], False),
            (None, [], True),
            (None, ["m", "sub/m"], False),
        ],
    }


@pytest.mark.parametrize(
    ("names", "tried"),
    [
        ("1.tflite 2.tflite", "2.tflite 1.tflite"),
        ("1.onnx 7 12", ". 12 7 1.onnx"),
        ("3.tflite guide.toml 2024/n.csv", "."),
        ("1.tflite 2.tflite guide.toml", ". 2.tflite 1.tflite guide.toml"),
        ("1/m 2.zip guide.toml labels.txt", "2.zip 1 . guide.toml"),
    ],
)
def test_numbered_files_are_first_tried_as_one_model_if_they_may_be_one(tmp_path, names, tried):
    for name in names.split():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).touch()

    assert [os.path.relpath(d.path, tmp_path) for d in versions_at(tmp_path, 9)] == tried.split()


def test_a_delivery_that_changed_since_the_scan_is_not_taken_in(tmp_path):
    (tmp_path / "model").write_bytes(b"half")
    delivery = look_at(tmp_path / "model", max_files=9)
    (tmp_path / "model").write_bytes(b"half and more")

    with pytest.raises(StillChanging):
        take_in(delivery, tmp_path / "snapshot", DeliveryLimits())


@pytest.mark.parametrize("line", ["{}  m", "{} *./m\r\n", "SHA256 (m) = {}", "# note\n\n{}  .\\m"])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_checksums_read_the_same_from_every_tool(line, encoding):
    digest = hashlib.sha256().hexdigest()

    assert parse_sums(line.format(digest.upper()).encode(encoding)) == {"m": digest}


def test_chromes_old_absolute_paths_are_read_as_names(reference_data):
    info = read_model_info(reference_data / "topics" / "v4_legacy")

    assert (info.target_number, info.version, info.lifetime_seconds) == (15, 4, None)
    assert set(info.additional_files) == {"override_list.pb.gz", "VERSION.txt"}


def test_notes_for_people_are_neither_targets_nor_versions(tmp_path):
    notes = "README readme.md README.de.txt LICENSE LICENSE-MIT Licence.pdf COPYING a/README.md"
    models = "license.tflite readme-scorer notice/m a/1/m b/m b/README.md"
    for name in f"{notes} {models}".split():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).touch()

    found = DropFolder(tmp_path, str.lower).scan(max_files=9)

    assert {t: [[file.name for file in d.files] for d in found[t]] for t in found} == {
        "a": [["m"]],
        "b": [["README.md", "m"]],
        "license": [["license.tflite"]],
        "notice": [["m"]],
        "readme-scorer": [["readme-scorer"]],
    }
