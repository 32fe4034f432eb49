"""`guide train`."""

import os
import shlex
from pathlib import Path
from typing import Annotated

from guide._cli.inputs import Encoding, HasHeader, LabelColumn, TextColumn
from guide._cli.output import check_output, progress_bar, say
from guide._cli.parsing import Argument, Option
from guide._model_io import as_guide_errors, write_model
from guide._tables.labelled import read_labelled
from guide._wording import printable
from targets import authoring

_FEW_HELD_OUT = 50


def train(
    data: Annotated[
        Path,
        Argument(
            exists=True,
            dir_okay=False,
            allow_dash=True,
            help="Texts and their labels: CSV, TSV or JSON Lines.",
        ),
    ],
    output: Annotated[Path, Option("--output", "-o", dir_okay=False, help="Such as spam.model.")],
    text_column: TextColumn = None,
    label_column: LabelColumn = None,
    has_header: HasHeader = None,
    encoding: Encoding = None,
    seed: Annotated[int, Option(min=0, help="One seed and one file give one model.")] = 0,
) -> None:
    """Train a small text classifier on your own labelled examples."""
    check_output(output, data)
    examples = list(
        read_labelled(data, text_column, label_column, encoding, has_header=has_header, notify=say)
    )

    # The products are so small that more threads would only wait for each other.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    with (
        as_guide_errors(data),
        progress_bar("Training", 1, prints_meanwhile=False) as show_progress,
    ):
        learned = authoring.train(examples, seed, show_progress)
    write_model(output, learned.image)

    print(printable(f"{output}: {len(learned.labels):,} labels from {len(examples):,} examples"))
    _print_accuracy(learned.correct, learned.commonest, learned.held_out)
    say(f"To serve it: {shlex.join(['guide', 'add', output.stem, str(output)])}")


def _print_accuracy(correct: int, commonest: int, total: int) -> None:
    if not total:
        say("There is no held-out accuracy, which takes five different texts of one label.")
        return
    print(
        f"Held-out accuracy: {correct / total:.1%} ({correct:,} of {total:,}). "
        f"Always giving the commonest label scores {commonest / total:.1%}."
    )
    if total < _FEW_HELD_OUT:
        say("With so few examples, that figure is rough. More would also make a better model.")
