import csv

import pytest

from targets.names import CHROMIUM_TARGETS, canonical_name, name_for_number


@pytest.mark.parametrize(
    ("spelling", "name"),
    [
        ("Page-Topics V2", "page_topics_v2"),
        ("PageTopicsV2", "page_topics_v2"),
        ("15", "page_topics_v2"),
        ("NotificationPermissions", "notification_permission_predictions"),
        ("My Spam-filter", "my_spam_filter"),
        ("cafe\u0301", "caf\u00e9"),
        ("14", "14"),
    ],
)
def test_spellings(spelling, name):
    assert canonical_name(spelling) == name


def test_every_chromium_target_answers_to_its_name_and_number(reference_data):
    with (reference_data.parent / "formats" / "optimization_targets.tsv").open() as file:
        rows = list(csv.DictReader(file, delimiter="\t"))

    assert len(rows) == len(set(CHROMIUM_TARGETS.values()))
    for row in rows:
        name = name_for_number(int(row["number"]))
        assert canonical_name(row["name"]) == canonical_name(row["number"]) == name
