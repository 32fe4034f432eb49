"""`guide train --on` writes a model that serves, and `guide eval` takes any number of labels."""

import json
from operator import eq
from statistics import fmean

import pytest

from tools.tiny_checkpoints import VARIANTS, write_checkpoint
from tools.tiny_models import keyword_classifier

WORDS = {"praise": "good good good", "cinema": "film film film", "": "the the the"}
LETTERS = "abcdefgh"
ONE_EACH = "text,label\n" + "".join(
    f"{words} {letter},{label}\n" for label, words in WORDS.items() for letter in LETTERS
)
SEVERAL = ONE_EACH + "".join(f"good good film film {each},praise;cinema\n" for each in LETTERS)


@pytest.fixture(scope="module")
def daemon(shared_daemon):
    return shared_daemon


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("own-labels")
    write_checkpoint(folder / "embedder", VARIANTS["bert_mean_normalised"])
    (folder / "one.csv").write_text(ONE_EACH + "good " * 50 + ",praise\n")
    (folder / "several.csv").write_text(SEVERAL)
    return folder


@pytest.fixture(scope="module")
def guide(daemon, folder):
    return lambda line, **options: daemon.guide(*line.split(), cwd=folder, **options)


@pytest.fixture(scope="module")
def independent(guide):
    line = "train several.csv --on embedder -o several.zip --label-separator ;"
    return guide(line, check=True)


def test_a_head_on_a_target_serves_when_dropped_and_still_embeds(daemon, guide, folder):
    guide("add base embedder", check=True)
    trained = guide("train one.csv --on base -o one.zip", check=True)
    assert trained.stdout.startswith("one.zip: 2 labels from 17 examples\nHeld-out accuracy: 100")
    assert "1 of 17 texts were cut" in trained.stderr
    assert "Left out 8 of 25 rows" in trained.stderr

    daemon.drop("mood.zip", folder / "one.zip")
    client = daemon.client
    short, long = client.classify_batch("mood", ["film film", "good " * 50]).outcomes
    assert (short.categories[0].label, long.categories[0].label) == ("cinema", "praise")
    assert sum(each.score for each in short.categories) == pytest.approx(1)
    assert (bool(short.truncated), long.truncated) == (False, True)
    assert client.embed("mood", ["a"]).embeddings == client.embed("base", ["a"]).embeddings

    text = "film film " * 20 + "good good " * 100
    assert client.split("mood", text).passages == client.split("base", text).passages
    best = [client.classify("mood", text, long_text=each) for each in ("truncate", "mean")]
    assert [each.categories[0].label for each in best] == ["cinema", "praise"]

    over = guide(f"train one.csv --on mood -o {daemon.models / 'mood.zip'}")
    assert (over.returncode, "would replace" in over.stderr) == (2, True)


def test_lists_in_json_lines_give_the_same_file_and_it_can_be_signed(guide, folder, independent):
    assert "2 independent labels from 32 examples\nHeld-out F1" in independent.stdout
    rows = [line.split(",") for line in SEVERAL.splitlines()[1:]]
    records = [{"text": text, "labels": cell.split(";") if cell else []} for text, cell in rows]
    (folder / "several.jsonl").write_text("\n".join(map(json.dumps, records)))

    line = "train several.jsonl --on embedder -o again.zip"
    assert "--label-separator" in guide(line).stderr
    guide(f"{line} --label-separator ;", check=True)
    assert (folder / "again.zip").read_bytes() == (folder / "several.zip").read_bytes()
    guide("model sign again.zip --key key.pem --new-key -o signed.crx3", check=True)
    assert "TrainedHead" in guide("check signed.crx3", check=True).stdout


def test_a_model_that_cannot_embed_or_an_output_inside_it_writes_nothing(guide, folder):
    (folder / "spam.tflite").write_bytes(keyword_classifier({"ham": ["hi"], "spam": ["win"]}))
    refused = guide("train one.csv --on spam.tflite -o no.zip")
    assert (refused.returncode, "answers Embed" in refused.stderr) == (1, True)
    assert guide("train one.csv --on embedder -o embedder/no.zip").returncode == 2
    assert not list(folder.rglob("no.zip"))


def test_eval_gives_independent_scores_a_threshold(guide, independent):
    line = "eval several.zip several.csv --label-separator ;"
    report = json.loads(guide(f"{line} --json", check=True).stdout)
    assert (report["threshold"], report["examples"]) == (0.5, 32)
    assert report["accuracy"] > 0.9

    shown = guide(f"{line} --threshold 0", check=True).stdout
    assert "Micro precision\t50.00%\nMicro recall\t100.00%" in shown
    assert "(none)\tcinema\t16" in shown


@pytest.mark.parametrize("clean", ["", "clean"])
def test_a_clean_text_is_not_counted_as_the_only_label(guide, folder, clean):
    rows = ONE_EACH.replace("cinema", "").replace(",\n", f",{clean}\n")
    (folder / "praise.csv").write_text(rows)
    if not (folder / "praise.zip").exists():
        (folder / "blank.csv").write_text(ONE_EACH.replace("cinema", ""))
        guide("train blank.csv --on embedder -o praise.zip", check=True)

    result = guide("eval praise.zip praise.csv --json", check=True)
    report = json.loads(result.stdout)
    assert (report["examples"], report["accuracy"], report["confusions"]) == (24, 1, [])
    assert report["labels"] == {"praise": {"examples": 8, "precision": 1, "recall": 1, "f1": 1}}
    assert ("taken to mean none" in result.stderr) == bool(clean)


def test_beside_rows_with_no_label_an_unknown_one_is_missed(guide, folder, independent):
    (folder / "other.csv").write_text(
        "text,label\ngood good good,praise\nthe the,\nthe the a,tax\n"
    )
    report = json.loads(guide("eval several.zip other.csv --json", check=True).stdout)
    assert report["confusions"] == [{"label": "tax", "predicted": None, "count": 1}]


def test_scores_that_add_up_to_one_get_no_threshold_unless_asked(guide, folder):
    model = keyword_classifier({"praise": ["good"], "cinema": ["film"]})
    (folder / "softmax.tflite").write_bytes(model)
    result = guide("eval softmax.tflite one.csv --json", check=True)
    assert ("threshold" in json.loads(result.stdout), "Left out 8" in result.stderr) == (
        False,
        True,
    )

    asked = json.loads(guide("eval softmax.tflite one.csv --json --threshold 0.6").stdout)
    assert (asked["examples"], asked["accuracy"]) == (25, 1)


def test_zero_shot_labels_go_to_the_model_that_was_not_trained_on_them(guide, folder, independent):
    assert "--zero-shot" in guide("eval embedder one.csv").stderr
    line = "eval several.zip one.csv --against embedder --zero-shot --json"
    report = json.loads(guide(line, check=True).stdout)
    assert "zero_shot" not in report
    assert report["against"]["zero_shot"]["labels"] == ["cinema", "praise"]


def test_zero_shot_scores_are_those_of_classify(daemon, guide, folder):
    guide("add base embedder", check=True)
    line = "eval base one.csv --labels good,film --rename praise=good --rename cinema=film"
    report = json.loads(guide(f"{line} --template the{{}} --json", check=True).stdout)

    rows = [row.split(",") for row in (folder / "one.csv").read_text().splitlines()[1:]]
    truths = {text: {"praise": "good", "cinema": "film"}[label] for text, label in rows if label}
    client = daemon.client
    batch = client.classify_batch("base", truths, labels=["good", "film"], template="the{}")
    given = [outcome.categories[0].label for outcome in batch.outcomes]
    assert report["accuracy"] == fmean(map(eq, given, truths.values())) > 0.5
