"""Scores a language model on texts like the web's, for a caller who heeds `unreliable`."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from targets.executor import Classification
from tools.reference_data import reference_folder


class Row(NamedTuple):
    kind: str
    expected: str
    text: str


class Tally(NamedTuple):
    rows: int
    right: int
    """Where `und` is expected, any unreliable answer is right."""
    confident: int
    confidently_wrong: int


def development_rows() -> list[Row]:
    rows, kind = [], ""
    for line in Path(__file__).with_name("language_web_texts.txt").read_text("utf-8").splitlines():
        if line.startswith("["):
            kind = line.strip("[]")
        elif line and not line.startswith("#"):
            expected, _, texts = line.partition(" ")
            rows += [Row(kind, expected, text) for text in texts.split(" ¦ ")]
    return rows


def held_out_rows() -> list[Row]:
    """Nothing may be trained or tuned on these, so report only their totals."""
    lines = (reference_folder() / "faults" / "web_language.jsonl").read_bytes().splitlines()
    return [Row(row["kind"], row["expected"], row["text"]) for row in map(json.loads, lines)]


def tally(rows: Sequence[Row], results: Sequence[Classification]) -> Tally:
    right = confident = confidently_wrong = 0
    for row, result in zip(rows, results, strict=True):
        label = result.labels[int(result.scores.argmax())]
        is_right = label == row.expected or (row.expected == "und" and result.unreliable)
        right += is_right
        confident += not result.unreliable
        confidently_wrong += not is_right and not result.unreliable
    return Tally(len(rows), right, confident, confidently_wrong)
