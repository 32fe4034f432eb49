"""The rules of the Topics pipeline that Chrome's real model never brings into play."""

from types import SimpleNamespace

import numpy as np
import pytest

from targets.errors import InvalidModel
from targets.topics.files import TopicsFiles
from targets.topics.pipeline import TopicsPipeline, read_taxonomy
from targets.topics.protos.topics_pb2 import MetadataHolder, PageTopicsModelMetadata


def pipeline(folder, scores, **metadata):
    """Around a classifier that gives every text the same scores."""
    value = PageTopicsModelMetadata(**metadata).SerializeToString()
    held = {"type_url": b"example/proto.PageTopicsModelMetadata", "value": value}
    (folder / "model-info.pb").write_bytes(MetadataHolder(model_metadata=held).SerializeToString())
    result = SimpleNamespace(labels=list(scores), scores=np.float32(list(scores.values())))
    return TopicsPipeline(lambda texts: [result] * len(texts), TopicsFiles(folder))


@pytest.mark.parametrize(
    ("version", "host", "text"),
    [
        (1, "WWW.a-b_c+d.com", "a b c d com"),
        (1, "m.espn.com", "m espn com"),
        (1, "www.com", "com"),
        (2, "m.espn.com", "espn com"),
        (2, "www12.m.espn.com", "m espn com"),
        (2, "www.com", "www com"),
        (2, "maps.espn.com", "maps espn com"),
    ],
)
def test_the_metadatas_version_decides_which_prefixes_go(tmp_path, version, host, text):
    assert pipeline(tmp_path, {"1": 1}, version=version).clean(host) == text


@pytest.mark.parametrize(
    ("rules", "ids"),
    [
        ({}, [2, 1]),
        ({"max_categories": 1}, [2]),
        ({"max_categories": 0}, []),
        ({"min_category_weight": 0.35}, [2]),
        ({"min_normalized_weight_within_top_n": 0.05}, [2, 1, 3]),
        ({"min_normalized_weight_within_top_n": 0.35}, [2]),  # "None" counts in the sum.
        ({"min_none_weight": 0.1}, []),
    ],
)
def test_thresholds_come_from_the_metadata(tmp_path, rules, ids):
    scores = {"1": 0.3, "2": 0.4, "3": 0.1, "-2": 0.2, "9": 0.9, "word": 0.9}
    parameters = {"categories": rules, "visibility": {"category_name": b"9"}}

    (topics,) = pipeline(tmp_path, scores, parameters=parameters).topics_of(["a.com"])

    assert topics.ids == ids


def test_a_model_without_topic_ids_is_refused(tmp_path):
    with pytest.raises(InvalidModel, match="not topic ids"):
        pipeline(tmp_path, {"ham": 1})


def test_the_taxonomy_of_the_models_version_is_taken(tmp_path):
    (tmp_path / "taxonomy_v1.md").write_text("| ID | Topic |\n| - | - |\n| 1  | /Old  |\n")
    (tmp_path / "Taxonomy_v2.csv").write_text('id,name\r\n1,"/Food, Drink"\r\n', "utf-16")

    assert read_taxonomy(TopicsFiles(tmp_path), 1) == {1: "/Old"}
    assert read_taxonomy(TopicsFiles(tmp_path), 2) == {1: "/Food, Drink"}


@pytest.mark.parametrize("mark", ["", "\ufeff"])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-16-le", "utf-16-be", "utf-32-le"])
def test_a_taxonomy_may_be_in_any_encoding_of_unicode(tmp_path, encoding, mark):
    (tmp_path / "taxonomy.csv").write_text(f"{mark}7,/Cafés\r\n", encoding)
    assert read_taxonomy(TopicsFiles(tmp_path), 1) == {7: "/Cafés"}


def test_a_long_run_of_spaces_does_not_stall_the_taxonomy(tmp_path):
    name = f"/Arts{' ' * 1_000_000}Crafts"
    (tmp_path / "taxonomy.md").write_text(f"| 1 | {name} |")
    assert read_taxonomy(TopicsFiles(tmp_path), 1) == {1: name}


@pytest.mark.parametrize(
    "row", ['"7","/Food, Drink"', '7,"/Food, Drink",checked', "7,/Food, Drink,", "7;/Food, Drink;x"]
)
def test_a_taxonomy_may_be_quoted_or_have_more_columns(tmp_path, row):
    (tmp_path / "taxonomy.csv").write_text(row)
    assert read_taxonomy(TopicsFiles(tmp_path), 1) == {7: "/Food, Drink"}
