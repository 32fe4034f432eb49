"""These rewrites save work without changing the arithmetic."""

import numpy as np
import pytest

from targets.runtimes.litert import Kernels
from targets.runtimes.litert.session import LiteRtSession
from targets.tflite.bert.shortening.attention import separate_heads
from targets.tflite.bert.shortening.first_token import narrow_to_first_token
from targets.tflite.edit.graph import Graph


def scores(graph):
    session = LiteRtSession(graph.serialise(), Kernels())
    ids = np.random.default_rng(0).integers(16_000, size=(1, 128), dtype=np.int32)
    session.run([ids, np.zeros_like(ids), np.ones_like(ids)])
    return session.read_all()[0]


def test_topics_keeps_its_scores(reference_data):
    graph = Graph.parse((reference_data / "topics/v5/model.tflite").read_bytes())
    before = scores(graph)

    assert separate_heads(graph, exact_share=1)
    assert scores(graph).tolist() == before.tolist()
    assert narrow_to_first_token(graph)
    assert scores(graph) == pytest.approx(before, abs=1e-5)

    kinds = [graph.kind(operator) for operator in graph.operators]
    weights = [each for each in graph.operators if graph.kind(each) == "SOFTMAX"]
    assert kinds.count("TRANSPOSE") == 6
    assert [graph.shape(each.outputs[0])[0] for each in weights] == [128] * 20 + [1] * 4
