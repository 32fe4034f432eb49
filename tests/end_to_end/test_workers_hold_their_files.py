"""A loaded model's answers do not depend on what then happens to its snapshot."""

import shutil

import numpy as np
import pytest

from tests.support.file_damage import cut, delete, write_over
from tests.test_targets.test_raw_tflite import recurrent_word_vectors
from tools.tiny_models import bert_classifier

TOPICS = "page_topics_v2"


@pytest.mark.parametrize("damage", [delete, cut])
def test_topics_keep_their_override_list(daemon, reference_data, damage):
    daemon.client.add(TOPICS, reference_data / "topics" / "v5")
    daemon.client.classify(TOPICS, "load")

    damage(next(daemon.paths.cache.rglob("override_list.pb.gz")))

    assert daemon.client.get_topics(["github.com"]).sources == ["override"]
    assert daemon.status(TOPICS).problem is None


def test_graphs_that_are_opened_later_outlast_the_cache(shared_daemon, reference_data):
    daemon, client = shared_daemon, shared_daemon.client
    daemon.configure("[targets.signed]\nweight_cache = true\n")
    daemon.drop("bert.tflite", bert_classifier())
    daemon.drop("stateful.tflite", recurrent_word_vectors())
    client.add("signed", reference_data / "tflite/graphs/multi_signatures.bin")
    x = np.float32([1])
    client.run("signed", x)
    before = client.classify("stateful", "good news")
    client.classify("bert", "load")
    workers = [target.pid for target in client.get_status().targets]

    shutil.rmtree(daemon.paths.cache, ignore_errors=True)  # The daemon may be writing there.
    assert not any(daemon.paths.cache.rglob("bert.tflite"))

    (scores,) = client.run("bert", [np.ones((1, 32), np.int32)] * 3).outputs.values()
    assert scores.shape == (1, 2)
    assert client.classify("stateful", "good news") == before
    assert client.run("signed", x, signature="sub").outputs["output_0"].tolist() == [-2]
    assert [target.pid for target in client.get_status().targets] == workers


@pytest.mark.parametrize("damage", [cut, write_over])
def test_a_mapped_file_that_changes_is_restored_before_it_is_used(shared_daemon, damage):
    text = "Bonjour tout le monde, comment ça va ?"
    before = shared_daemon.client.classify("language", text)

    damage(next(shared_daemon.paths.cache.rglob("language.model")))

    assert shared_daemon.client.classify("language", text) == before
