"""A download that fails says why, and the hub's cache stands in only for a whole model."""

import errno
import shutil
import time

import huggingface_hub
import pytest
from huggingface_hub import constants, file_download
from huggingface_hub.hf_api import api

from guide import ModelFileNotAvailable, ModelFileNotValid
from guide._hub import HubModel, downloaded
from tests.support.checkpoints import edit_json
from tests.support.hub import COMMIT, LISTING, Reply, file_reply, serving
from tools.tiny_checkpoints import VARIANTS, write_checkpoint, write_json

WEIGHTS, PAGE = "model.safetensors", b"<!DOCTYPE html><title>Sign in</title>"
ALWAYS = 50


@pytest.fixture
def hub(tmp_path, monkeypatch):
    """The library reads its environment once, on import, so its settings are changed in place."""
    folder = write_checkpoint(tmp_path / "repository", VARIANTS["bert_mean_normalised"])
    with serving(folder) as hub:
        template = constants.HUGGINGFACE_CO_URL_TEMPLATE.replace(constants.ENDPOINT, hub.url)
        monkeypatch.setattr(constants, "HUGGINGFACE_CO_URL_TEMPLATE", template)
        monkeypatch.setattr(constants, "ENDPOINT", hub.url)
        monkeypatch.setattr(api, "endpoint", hub.url)
        monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path / "cache"))
        monkeypatch.setattr(constants, "HF_HUB_DISABLE_IMPLICIT_TOKEN", True)
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        hub.pauses = []
        monkeypatch.setattr(time, "sleep", hub.pauses.append)
        hub.cache = tmp_path / "cache/models--owner--name"
        hub.go_offline = lambda: monkeypatch.setattr(constants, "HF_HUB_OFFLINE", True)
        huggingface_hub.close_session()
        yield hub
        huggingface_hub.close_session()


def contents(folder):
    return {str(p.relative_to(folder)): p.read_bytes() for p in folder.rglob("*") if p.is_file()}


def fetch(revision=None, said=None):
    with downloaded(
        HubModel("owner/name", revision), (said if said is not None else []).append
    ) as f:
        return contents(f)


def cache_as_others_do(hub, *left_out):
    """With a reference and the files, but no list of them."""
    shutil.copytree(hub.folder, hub.cache / "snapshots" / COMMIT)
    (hub.cache / "refs").mkdir()
    (hub.cache / "refs/main").write_text(COMMIT)
    for name in left_out:
        (hub.cache / "snapshots" / COMMIT / name).unlink()


@pytest.mark.parametrize(
    ("subject", "reply", "cause"),
    [
        (WEIGHTS, Reply(403), r"denied.*403 for model\.safetensors.*hf auth login"),
        (WEIGHTS, Reply(401), "hf auth login"),
        (WEIGHTS, Reply(404), r"404 for model\.safetensors"),
        (WEIGHTS, Reply(503), r"503 for model\.safetensors\. Try again later"),
        (WEIGHTS, Reply(body=PAGE), r"web page.*model\.safetensors"),
        (WEIGHTS, file_reply(bytes(99), is_cut=True), r"model\.safetensors broke off"),
        ("vocab.txt", file_reply(PAGE), r"web page.*vocab\.txt"),
        (LISTING, Reply(403), "denied.*403"),
        (LISTING, Reply(403, headers={"X-Error-Code": "GatedRepo"}), "gated"),
        (LISTING, Reply(429), "too many requests"),
        (LISTING, Reply(500), "status 500"),
        (LISTING, Reply(body=PAGE), "web page"),
        (LISTING, Reply(body=b"[]"), "some other answer"),
        (LISTING, Reply(body=b'{"id": "a", "sha": "../up"}'), "some other answer"),
    ],
)
def test_failure_names_its_cause_and_spoils_no_later_try(hub, subject, reply, cause):
    hub.faults[subject] = [reply] * ALWAYS
    with pytest.raises(ModelFileNotAvailable, match=cause):
        fetch()
    hub.faults.clear()
    assert fetch() == contents(hub.folder)


@pytest.mark.parametrize("status", [429, 503])
@pytest.mark.parametrize("request_", ["listing", "head", "get"])
def test_a_busy_hub_is_asked_again_when_it_says(hub, status, request_):
    before = [file_reply((hub.folder / WEIGHTS).read_bytes())] * (request_ == "get")
    busy = Reply(status, headers={"Retry-After": 7})
    hub.faults[LISTING if request_ == "listing" else WEIGHTS] = [*before, busy]
    assert fetch() == contents(hub.folder)
    assert request_ == "head" or hub.pauses[0] >= 7  # The library's first retry is at once.


def test_full_disk_is_named(hub, monkeypatch):
    def write(*_, **__):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(file_download, "http_get", write)
    with pytest.raises(ModelFileNotAvailable, match=r"cache \(No space left.*Free some space"):
        fetch()


@pytest.mark.parametrize("revision", [None, "v1"])
@pytest.mark.parametrize("trouble", [None, Reply(503), Reply(body=PAGE)])
def test_cache_stands_in_for_a_hub_that_cannot_be_asked(hub, revision, trouble):
    fetch(revision)
    if trouble:
        hub.faults[LISTING] = [trouble] * ALWAYS
    else:
        hub.go_offline()
    said = []
    assert (
        fetch(revision, said) == fetch(COMMIT if not trouble else revision) == contents(hub.folder)
    )
    assert said[-1].startswith(f"Using commit {COMMIT[:12]} from Hugging Face's cache")


def test_cache_stands_in_for_no_other_revision_and_no_refusal(hub):
    fetch("v1")
    hub.faults[LISTING] = [Reply(403)]
    with pytest.raises(ModelFileNotAvailable, match="denied"):
        fetch("v1")
    hub.go_offline()
    with pytest.raises(ModelFileNotAvailable, match="HF_HUB_OFFLINE"):
        fetch()


@pytest.mark.parametrize("lost", [WEIGHTS, "sentence_bert_config.json", "1_Pooling/config.json"])
def test_cache_that_lost_a_file_is_no_model(hub, lost):
    fetch()
    (hub.cache / "snapshots" / COMMIT / lost).unlink()
    hub.go_offline()
    with pytest.raises(ModelFileNotAvailable, match=f"cache lacks its {lost}"):
        fetch()


@pytest.mark.parametrize("has_reference", [True, False])
def test_cache_without_a_list_of_files_serves_with_a_warning(hub, has_reference):
    cache_as_others_do(hub)
    if not has_reference:
        shutil.rmtree(hub.cache / "refs")
    hub.go_offline()
    said = []
    assert fetch(said=said) == contents(hub.folder)
    assert "may lack optional settings" in said[-1]


@pytest.mark.parametrize(
    "lacking", [WEIGHTS, "modules.json", "tokenizer_config.json", "1_Pooling/config.json"]
)
def test_half_filled_cache_without_a_list_is_no_model(hub, lacking):
    cache_as_others_do(hub, lacking)
    hub.go_offline()
    with pytest.raises(ModelFileNotAvailable, match=f"cache lacks its {lacking}"):
        fetch()


def test_cache_may_say_that_a_model_has_no_modules(hub):
    shutil.rmtree(hub.folder)
    write_checkpoint(hub.folder, VARIANTS["bert_bare"])
    cache_as_others_do(hub)
    (hub.cache / ".no_exist" / COMMIT).mkdir(parents=True)
    (hub.cache / ".no_exist" / COMMIT / "modules.json").touch()
    hub.go_offline()
    assert fetch() == contents(hub.folder)


def as_question_answerer(folder):
    for name in ("modules.json", "1_Pooling/config.json"):
        (folder / name).unlink()
    edit_json(folder / "config.json", architectures=["BertForQuestionAnswering"])


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (as_question_answerer, "BertForQuestionAnswering"),
        (lambda f: edit_json(f / "config.json", quantization_config={"bits": 4}), "quantization"),
        (lambda f: edit_json(f / "1_Pooling/config.json", pooling_mode="median"), "median"),
        (lambda f: edit_json(f / "sentence_bert_config.json", dilation=2), "dilation"),
        (lambda f: write_json(f / "modules.json", [{"type": "Router", "path": ""}]), "Router"),
        (lambda f: write_json(f / "adapter_config.json", {}), "PEFT"),
        (lambda f: (f / "vocab.txt").unlink(), r"no tokenizer\.json"),
    ],
)
def test_model_that_cannot_serve_costs_no_weights(hub, change, cause):
    change(hub.folder)
    with pytest.raises(ModelFileNotValid, match=cause):
        fetch()
    assert all(name.endswith(".json") for name in hub.asked if name != LISTING)
