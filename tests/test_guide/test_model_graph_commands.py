import io
import json
import shutil
import subprocess
import sys
from contextlib import redirect_stdout

import numpy as np
import pytest

from guide import EmptyOrInvalidInput, ModelFileNotValid
from guide._cli import app
from guide._worker.reader import Reader
from guide.tflite import ModelWriter
from targets.executor import LoadOptions
from targets.families import load
from targets.tflite.format.metadata import read_metadata
from tests.test_guide.writer_support import bits, run
from tools.tiny_checkpoints import VARIANTS, write_checkpoint
from tools.tiny_models import BERT_VOCABULARY, bert_classifier, bert_graph, word_vector_graph

VOCABULARY = "".join(f"{piece}\n" for piece in BERT_VOCABULARY)


def model(*arguments, status=0):
    with redirect_stdout(io.StringIO()) as printed:
        assert app.run(["model", *map(str, arguments)]) == status
    return printed.getvalue()


def inspected(path):
    return json.loads(model("inspect", path, "--json"))


@pytest.fixture
def classifier(tmp_path):
    path = tmp_path / "spam" / "model.tflite"
    path.parent.mkdir()
    path.write_bytes(bert_classifier(["ham", "\x1b[2Jspam"]))
    return path


@pytest.fixture
def pack(tmp_path):
    def pack(*flags, graph=None, vocabulary=VOCABULARY, labels="ham\nspäm\n", saved_as="utf-8"):
        (tmp_path / "bare").write_bytes((graph or bert_graph()).serialise())
        (tmp_path / "vocab").write_bytes(vocabulary.encode(saved_as))
        (tmp_path / "labels").write_bytes(labels.encode(saved_as))
        output = tmp_path / "packed" / "model.tflite"
        output.parent.mkdir(exist_ok=True)
        lists = ["--vocabulary", tmp_path / "vocab", "--labels", tmp_path / "labels"]
        model("pack", tmp_path / "bare", *lists, "-o", output, *flags)
        return output

    return pack


def test_inspect_reads_a_file_a_folder_and_an_archive_alike(classifier, tmp_path):
    archive = shutil.make_archive(tmp_path / "spam", "zip", classifier.parent)
    described = inspected(classifier)
    assert described == inspected(classifier.parent) == inspected(archive)
    assert (described["kind"], described["size"]) == (
        "BERT text classifier",
        classifier.stat().st_size,
    )
    assert described["inputs"][0] == {"name": "ids", "dtype": "int32", "shape": [1, 32]}
    assert described["operators"]["SOFTMAX"] == 2


def test_inspect_shows_the_labels_that_would_serve_as_plain_text(classifier):
    assert "labels\tham, \\x1b[2Jspam\n" in model("inspect", classifier)
    (classifier.parent / "guide.toml").write_text('labels = ["no", "yes"]')
    assert inspected(classifier.parent)["labels"] == ["no", "yes"]


def test_inspect_describes_every_real_graph(reference_data, monkeypatch):
    # In this process, since two more for each graph would take ten times as long.
    monkeypatch.setattr(Reader, "_run", lambda _, kind, read, arguments, /, **__: read(*arguments))
    described = {}
    for path in (reference_data / "tflite/graphs").iterdir():
        assert "format\tTFLite" in model("inspect", path)
        assert model("inspect", path, "--tensors").startswith("0\t")
        described[path.stem] = inspected(path)
    assert described["blockwise_quantized"]["quantisation"].startswith("int8 weights per block")
    assert described["pc_conv"]["quantisation"] == "int8 weights per channel, int8 activations"
    assert described["add"]["quantisation"] == "none"
    assert described["multi_add_flex"]["operators"] == {"FlexAddV2": 3}
    assert list(described["multi_signatures"]["signatures"]) == ["add", "sub"]


@pytest.mark.parametrize(
    ("path", "line"),
    [
        ("topics/v5_selfsigned.crx3", "kind\tBERT text classifier"),
        ("tflite/text/nl_regex.tflite", "labels\tNegative, Positive"),
        ("memory-image/textclassifier.smartselection.en.model", "signature\tsharing(ids, "),
    ],
)
def test_inspect_describes_other_real_models(reference_data, path, line):
    assert line in model("inspect", reference_data / path)
    assert {"format", "size", "kind", "inputs", "outputs"} <= set(inspected(reference_data / path))


def test_inspect_names_what_is_wrong_with_a_file(classifier):
    for content, cause in (
        (classifier.read_bytes()[:2000], "truncated"),
        (b"<!DOCTYPE html>", "web page"),
    ):
        classifier.write_bytes(content)
        with pytest.raises(ModelFileNotValid, match=cause):
            model("inspect", classifier)


def test_extract_takes_names_and_indices(classifier, tmp_path):
    listing = json.loads(model("inspect", classifier, "--tensors", "--json"))
    (pooled,) = next(each["outputs"] for each in listing["operators"] if each["kind"] == "TANH")
    name, scores = listing["tensors"][pooled]["name"], listing["operators"][-1]["outputs"][0]
    model("extract", classifier, "--outputs", f"{name}, {scores}", "-o", tmp_path / "both")
    model("extract", classifier, "--inputs", pooled, "--outputs", scores, "-o", tmp_path / "head")
    middle, end = run((tmp_path / "both").read_bytes(), *[np.ones((1, 32))] * 3)
    assert bits(run((tmp_path / "head").read_bytes(), middle)) == bits([end])


def test_extract_keeps_other_signatures_unless_a_subgraph_is_chosen(reference_data, tmp_path):
    source, cut = reference_data / "tflite/graphs/multi_signatures.bin", tmp_path / "cut"
    for flags, names in (([], ["add", "sub"]), (["--subgraph", 1], ["sub"])):
        model("extract", source, "--outputs", "output_0", "-o", cut, *flags)
        assert list(inspected(cut)["signatures"]) == names


def test_a_refused_extract_writes_nothing(classifier, tmp_path):
    before = classifier.read_bytes()
    for source in (classifier, classifier.parent):
        model("extract", source, "--outputs", "ids", "-o", classifier, status=2)
    last = len(ModelWriter(before).tensors()) - 1
    with pytest.raises(EmptyOrInvalidInput, match=r"\(GATHER\) reads tensor 1 \(segment_ids\)"):
        model("extract", classifier, "--inputs", "ids", "--outputs", last, "-o", tmp_path / "cut")
    assert classifier.read_bytes() == before
    assert not (tmp_path / "cut").exists()


def test_a_packed_graph_classifies(pack, classifier):
    packed = pack("--name", "Spam", "--license", "MIT")
    ours, expected = (
        load(path.parent, LoadOptions()).classify(["hello world"])[0]
        for path in (packed, classifier)
    )
    assert list(ours.labels) == ["ham", "späm"]
    assert bits([ours.scores]) == bits([expected.scores])
    assert inspected(packed)["about"] == {"name": "Spam", "license": "MIT"}


@pytest.mark.parametrize("saved_as", ["utf-8-sig", "utf-16", "cp1252"])
def test_lists_saved_on_windows_pack_the_same(pack, saved_as):
    expected = pack().read_bytes()
    flags = ["--encoding", saved_as] if saved_as == "cp1252" else []
    saved = {"vocabulary": VOCABULARY.replace("\n", "\r\n") + "\r\n", "labels": "ham \r\n\r\nspäm"}
    assert pack(*flags, saved_as=saved_as, **saved).read_bytes() == expected


def named(*names):
    graph = bert_graph()
    for tensor, name in zip(graph.tensors, names, strict=False):
        tensor.name = name
    return graph


def test_the_inputs_order_comes_from_their_names_or_the_user(pack):
    def order(path):
        return [each.name for each in read_metadata(path.read_bytes()).inputs]

    graph = named("attention_mask", "token_type_ids", "input_ids")
    assert order(pack(graph=graph)) == ["mask", "segment_ids", "ids"]
    given = pack("--input-order", "ids,mask,segment_ids", graph=named(*"abc"))
    assert order(given) == ["ids", "mask", "segment_ids"]


@pytest.mark.parametrize(
    ("fault", "message"),
    [
        ({"labels": "one\n"}, "gives 2 scores, but there are 1 labels"),
        ({"vocabulary": "a\nb\n"}, r"lacks \[CLS\], \[SEP\], \[UNK\]"),
        ({"vocabulary": VOCABULARY + "more\n"}, "vocabulary that it was trained with"),
        ({"vocabulary": "\n" + VOCABULARY}, "line 1 is empty"),
        ({"saved_as": "cp1252"}, "line 2: It is not valid UTF-8"),
        ({"graph": named(*"abc")}, "do not say which is which"),
        ({"graph": word_vector_graph()}, r"this graph takes int32 \[1, 16\]"),
    ],
)
def test_parts_that_do_not_suit_each_other_are_refused(pack, tmp_path, fault, message):
    with pytest.raises((EmptyOrInvalidInput, ModelFileNotValid), match=message):
        pack(**fault)
    assert not list((tmp_path / "packed").iterdir())


def test_export_blames_a_git_lfs_pointer_only_when_it_fails(tmp_path):
    pointer = b"version https://git-lfs.github.com/spec/v1\noid sha256:0\nsize 267832558\n"
    folder = write_checkpoint(tmp_path / "clone", VARIANTS["bert"])
    (folder / "training_args.bin").write_bytes(pointer)
    model("export", folder, "-o", tmp_path / "whole.tflite")

    (folder / "model.safetensors").write_bytes(pointer)
    with pytest.raises(ModelFileNotValid, match=r"model\.safetensors is a Git LFS pointer"):
        model("export", folder, "-o", tmp_path / "none.tflite")


def test_inspection_can_be_imported_without_numpy():
    code = "import sys, targets.inspection; sys.exit('numpy' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


def test_inspect_gives_the_length_that_guide_toml_sets(tmp_path):
    folder = write_checkpoint(tmp_path, VARIANTS["bert_mean_normalised"])
    (folder / "guide.toml").write_text("max_tokens = 12")
    assert inspected(folder)["most_tokens"] == 12


def test_inspect_says_why_an_architecture_is_not_supported(tmp_path):
    config = write_checkpoint(tmp_path, VARIANTS["bert"]) / "config.json"
    config.write_text(json.dumps(json.loads(config.read_text()) | {"model_type": "odd"}))
    with pytest.raises(ModelFileNotValid, match="its architecture is odd"):
        model("inspect", tmp_path)


def test_export_follows_links_out_of_the_folder_as_in_hugging_faces_cache(tmp_path):
    (links := tmp_path / "snapshot").mkdir()
    for file in write_checkpoint(tmp_path / "blobs", VARIANTS["bert"]).iterdir():
        (links / file.name).symlink_to(file)
    model("export", links / "model.safetensors", "-o", tmp_path / "new.tflite")
    assert read_metadata((tmp_path / "new.tflite").read_bytes())
