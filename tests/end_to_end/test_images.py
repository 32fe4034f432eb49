"""ClassifyImage by every way in, and `guide eval` on folders of images."""

import base64
import json
import struct
import subprocess
import sys
from pathlib import Path

import pytest
from PIL import Image

import guide
from targets.authoring import sample_graph
from tools.home import temporary_home
from tools.tiny_vision import encoded, picture, write_vit

SECRET = "a private remark"
PHOTO = encoded(picture(), "JPEG", comment=SECRET, exif=b"Exif\0\0II*\0\x08\0\0\0\x09\0")
LABELS = {0: "tabby, tabby cat", 1: "crane", 2: "rocket", 3: "coffee"}


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    return write_vit(tmp_path_factory.mktemp("vit"), id2label=LABELS)


@pytest.fixture(scope="module")
def home(model):
    with temporary_home() as home:
        home.start().client.add("photos", model)
        yield home


async def test_every_way_in_gives_the_same_answer(home, model, tmp_path):
    (path := tmp_path / "photo.jpg").write_bytes(PHOTO)
    result = home.client.classify_image("photos", PHOTO, 3)
    scores = [each.score for each in result.categories]
    assert (len(scores), scores) == (3, sorted(scores, reverse=True))
    assert home.client.classify_image("photos", path, 3, digest=result.digest) == result
    assert home.client.classify_image("photos", base64.encodebytes(PHOTO).decode(), 3) == result
    async with guide.AsyncClient(home.environment["GUIDE_HOME"]) as client:
        assert await client.classify_image("photos", PHOTO, 3) == result
    local = guide.load(model).classify_image(PHOTO, 0).categories
    assert [each.score for each in local[:3]] == pytest.approx(scores, abs=1e-6)
    assert {each.label for each in local} == set(LABELS.values())

    categories = [{"label": each.label, "score": each.score} for each in result.categories]
    parameters = {"target": "photos", "image": base64.b64encode(PHOTO).decode(), "top_k": 3}
    request = json.dumps({"id": 1, "method": "ClassifyImage", "parameters": parameters}).encode()
    reply = subprocess.check_output(
        [sys.executable, "-m", "guide._browser.host"],
        input=struct.pack("=I", len(request)) + request,
        env=home.environment,
    )
    assert json.loads(reply[4:])["parameters"]["categories"] == categories

    (tmp_path / "cut.jpg").write_bytes(PHOTO[:-200])
    files = ["--image", tmp_path / "cut.jpg", "--image", path]
    done = home.guide("classify", "photos", *files, "--top-k", "3", "--json")
    failed, answered = map(json.loads, done.stdout.splitlines())
    assert (done.returncode, failed["error"]) == (1, "EmptyOrInvalidInput")
    assert answered == {"categories": categories}
    piped = home.guide("classify", "photos", "--image", "-", input=PHOTO, text=False).stdout
    assert piped.decode().split("\t")[:2] == [categories[0]["label"], f"{scores[0]:.6f}"]
    assert home.guide("classify", "photos", "--image", path, "a text").returncode == 2


def test_bad_images_are_refused_and_leave_no_mark(home):
    vast = encoded(Image.new("1", (9000, 9000)))
    for image, error, cause in [
        (b"", guide.EmptyOrInvalidInput, "empty"),
        ("photo.jpg", guide.EmptyOrInvalidInput, "not base64"),
        ("é\ud800", guide.EmptyOrInvalidInput, "not base64"),
        ("data:image/png;base64,AAAA", guide.EmptyOrInvalidInput, "data: URL"),
        (SECRET.encode(), guide.EmptyOrInvalidInput, "not a PNG"),
        (PHOTO[:-200], guide.EmptyOrInvalidInput, "cut short"),
        (vast, guide.LimitExceeded, "pixels"),
    ]:
        with pytest.raises(error, match=cause) as refusal:
            home.client.classify_image("photos", image)
        assert SECRET not in str(refusal.value)
    assert home.client.classify_image("photos", PHOTO).categories
    trace = home.guide("trace", "-o", "-").stdout
    spans = [
        each
        for each in json.loads(trace)["traceEvents"]
        if each["name"] == "ImageClassifier::Execute"
    ]
    assert len(PHOTO) in spans[-1]["args"].values()
    written = trace + home.guide("logs").stdout
    assert not any(
        each in written for each in (SECRET, "EXIF", base64.b64encode(PHOTO).decode()[:20])
    )
    assert "PIL" not in Path(f"/proc/{home.pid}/maps").read_text()


def test_the_wrong_call_names_the_right_one(home):
    with pytest.raises(guide.UnsupportedTask, match="Call ClassifyImage"):
        home.client.classify("photos", "a text")
    with pytest.raises(guide.UnsupportedTask, match="cannot classify images"):
        home.client.classify_image("language", PHOTO)


def test_a_bare_graph_says_how_to_make_it_take_images(tmp_path):
    (tmp_path / "bare.tflite").write_bytes(sample_graph())
    with pytest.raises(guide.UnsupportedTask, match=r"under \[image\] in its guide.toml"):
        guide.load(tmp_path / "bare.tflite").classify_image(PHOTO)


def test_a_successor_must_classify_images_too(home, model):
    home.drop("kept/1", model)
    home.wait_until("kept", lambda target: target.version == "1")
    home.drop("kept/2.tflite", sample_graph())
    assert home.wait_until("kept", lambda t: "cannot classify images" in str(t)).version == "1"


def test_eval_takes_subfolders_or_a_file_of_labels(home, tmp_path):
    best = home.client.classify_image("photos", PHOTO).categories[0].label.split(", ")[0]
    other = "tabby" if best != "tabby" else "crane"
    for name in (f"tree/{best}/a.jpg", f"tree/{best}/b/a.JPEG", f"tree/{other}/a.jpg"):
        (tmp_path / name).parent.mkdir(parents=True)
        (tmp_path / name).write_bytes(PHOTO)
    (tmp_path / "tree/README.md").write_text("Photos")
    done = home.guide("eval", "photos", tmp_path / "tree", "--json")
    report = json.loads(done.stdout)
    assert (report["examples"], report["accuracy"]) == (3, pytest.approx(2 / 3))
    assert "does not know" not in done.stderr

    flat = tmp_path / "flat"
    flat.mkdir()
    for name, content in (("a.jpg", PHOTO), ("b.jpg", PHOTO[:-200]), ("README.md", b"Photos")):
        (flat / name).write_bytes(content)
    (flat / "labels.csv").write_text(f"file,label\na.jpg,{best}\nb.jpg,{best}\n")
    done = home.guide("eval", "photos", flat, "--json")
    assert f"first on {flat / 'b.jpg'}." in done.stderr
    report = json.loads(done.stdout)
    assert (report["examples"], report["failed"], report["accuracy"]) == (2, 1, 0.5)
