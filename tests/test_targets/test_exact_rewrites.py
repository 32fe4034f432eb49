"""These rewrites save work without changing the arithmetic."""

import numpy as np
import pytest

from targets.bert.shortening.first_token import narrow_to_first_token
from targets.tflite.graph import Graph
from targets.tflite.packs import concatenate_packs
from targets.tflite.runtime import Kernels, Session


def scores(graph):
    session = Session(graph.serialise(), Kernels())
    ids = np.random.default_rng(0).integers(16_000, size=(1, 128), dtype=np.int32)
    session.run([ids, np.zeros_like(ids), np.ones_like(ids)])
    return session.read_all()[0]


def test_topics_keeps_its_scores(reference_data):
    graph = Graph.parse((reference_data / "topics/v5/model.tflite").read_bytes())
    before = scores(graph)

    assert narrow_to_first_token(graph)
    concatenate_packs(graph)

    kinds = [graph.kind(operator) for operator in graph.operators]
    activations = [each for each in graph.operators if graph.kind(each) == "GELU"]
    assert "PACK" not in kinds
    assert [graph.shape(each.outputs[0])[1] for each in activations] == [128] * 5 + [1]
    assert scores(graph) == pytest.approx(before, abs=1e-5)
