"""`guide classify --image`."""

import json
import sys
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from guide._cli.inputs import daemon_channel
from guide._cli.output import plain_row, print_lines, print_table, say
from guide._cli.texts import Outcome, category_cells, failure
from guide._client import calls
from guide._errors import EmptyOrInvalidInput, LimitExceeded
from guide._tasks.classify_image import ClassifyImage, as_base64


def classify_images(question: ClassifyImage, files: Sequence[Path], as_json: bool) -> int:
    """Asks `question` of each file, and prints a line for each. Returns the exit status."""
    rows: list[list[str]] = []
    status = 0
    with daemon_channel() as channel:
        for file in files:
            image = as_base64(sys.stdin.buffer.read() if str(file) == "-" else file)
            try:
                reply = channel.call(calls.ask(replace(question, image=image)).unparsed())
                outcome = {"categories": reply["categories"]}
            except (EmptyOrInvalidInput, LimitExceeded) as error:
                outcome, status = failure(error), 1
                say(f"{file}: {outcome['error']}: {outcome['message']}")
            if as_json:
                print_lines([json.dumps(outcome)])
            elif sys.stdout.isatty():
                rows += _readable_rows(file, outcome)
            else:
                print_lines([plain_row(category_cells(outcome))])
    if rows:
        print_table(["Image", "Label", "Score"], rows)
    return status


def _readable_rows(file: Path, outcome: Outcome) -> list[list[str]]:
    return [
        ["" if rank else str(file), each["label"], f"{each['score']:.4f}"]
        for rank, each in enumerate(outcome.get("categories", ()))
    ]
