"""Answers of the library that Chromium calls, recorded in the reference data."""

import json

import numpy as np
import pytest

from targets.executor import LoadOptions
from targets.families import load
from targets.tflite.bert.tokenizer import BertTokenizer
from targets.tflite.format.model_file import ModelFile


def read_golden(path):
    lines = [json.loads(line) for line in path.read_bytes().splitlines()]
    assert len(lines) == 200
    for line in lines:
        if "note" in line:  # The recorded release's BERT stops at a NUL. Later ones do not.
            line["text"] = line["text"].split("\0")[0]
    return lines


def errors_by_text(executor, golden):
    answers = executor.classify([line["text"] for line in golden])
    return [
        max(abs(answer.scores[answer.labels.index(label)] - score) for label, score in line["top"])
        for line, answer in zip(golden, answers, strict=True)
    ]


@pytest.mark.parametrize("version", ["v1", "v5"])
def test_topics_token_ids_are_exact(reference_data, version):
    model = ModelFile.read(reference_data / "topics" / version / "model.tflite")
    tokenizer = BertTokenizer(model.vocabulary(model.metadata.tokenizer))
    for line in read_golden(reference_data / "topics" / f"golden_{version}.jsonl"):
        assert tokenizer.encode(line["text"], 128)[0] == line["ids"]


@pytest.mark.parametrize("version", ["v1", "v5"])
def test_topics_scores_agree_on_the_tuned_path(reference_data, tmp_path, version):
    executor = load(reference_data / "topics" / version, LoadOptions(prepared_folder=tmp_path))
    assert executor.notes == [
        "A compact graph serves texts of up to 16 tokens.",
        "Tuned graphs serve texts of up to 32, 64, 128 tokens.",
    ]
    golden = read_golden(reference_data / "topics" / f"golden_{version}.jsonl")
    errors = errors_by_text(executor, golden)
    assert max(errors) < 0.05
    assert np.median(errors) < 1e-5


@pytest.mark.parametrize("name", ["nl_regex", "nl_wordvec"])
def test_word_vector_scores_agree(reference_data, serve, name):
    folder = reference_data / "tflite" / "text"
    executor = serve((folder / f"{name}.tflite").read_bytes())
    assert max(errors_by_text(executor, read_golden(folder / f"golden_{name}.jsonl"))) < 1e-5


@pytest.mark.parametrize("kind", ["static", "dynamic"])
def test_graph_receives_the_recorded_inputs(reference_data, serve, kind):
    folder = reference_data / "tflite" / "text"
    echo = serve((folder / f"echo_{kind}.tflite").read_bytes(), tuned=True)
    golden = read_golden(folder / "golden_tokens_mobilebert.jsonl")
    for line, answer in zip(golden, echo.classify([line["text"] for line in golden]), strict=True):
        ids, segments, mask = answer.scores.reshape(3, -1).tolist()
        count = len(line["ids"])
        if kind == "dynamic" and len(ids) > count == 128:  # Recorded from the static graph.
            ids, mask = ids[:127] + ids[-1:], mask[:128]
        padding = [0] * (128 - count) if kind == "static" else []
        assert (ids, mask) == (line["ids"] + padding, [1] * count + padding)
        assert not any(segments)
        assert len(answer.labels) == len(answer.scores)
