import pytest

from targets.errors import InvalidModel
from targets.tflite.edit.packing import pack_bert_classifier
from tools.tiny_models import BERT_VOCABULARY, bert_graph


def packed(graph):
    return pack_bert_classifier(graph.serialise(), vocabulary=BERT_VOCABULARY, labels=["a", "b"])


def look_up_in(graph):
    return next(each for each in graph.operators if graph.kind(each) == "GATHER")


def test_a_table_without_the_axis_that_is_looked_up_is_refused():
    graph = bert_graph()
    graph.set_shape(look_up_in(graph).inputs[0], ())

    with pytest.raises(InvalidModel, match=r"axis 0 of a table of shape \[\]"):
        packed(graph)


def test_an_operator_that_lacks_inputs_is_left_for_the_runtime_to_judge():
    graph = bert_graph()
    look_up_in(graph).inputs = []

    assert packed(graph)[4:8] == b"TFL3"
