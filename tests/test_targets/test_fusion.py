import numpy as np
import pytest

from targets import agreement
from targets.tflite.fusion import fuse_matrix_products
from targets.tflite.graph import Graph
from targets.tflite.runtime import Kernels, Session


@pytest.fixture
def topics(reference_data):
    return Graph.parse((reference_data / "topics/v5/model.tflite").read_bytes())


def scores(graph):
    session = Session(graph.serialise(), Kernels())
    answers = []
    for ids in np.random.default_rng(0).integers(16_000, size=(9, 1, 128), dtype=np.int32):
        session.run([ids, np.zeros_like(ids), np.ones_like(ids)])
        answers.append(session.read_all()[0][0])
    return answers


def kinds(graph):
    return [graph.kind(operator) for operator in graph.operators]


def test_every_unrolled_product_is_fused_with_the_same_answers(topics):
    before = scores(topics)

    assert fuse_matrix_products(topics)

    assert (kinds(topics).count("BATCH_MATMUL"), kinds(topics).count("SPLIT")) == (12, 0)
    assert agreement.QUANTISED.violation(before, scores(topics)) is None
    assert not fuse_matrix_products(topics)


def test_products_gathered_in_another_order_are_left_alone(topics):
    topics.operators[kinds(topics).index("PACK")].inputs.reverse()

    fuse_matrix_products(topics)

    assert kinds(topics).count("PACK") == 1
