"""`guide eval`."""

from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Annotated

from guide._cli.home import read_settings
from guide._cli.options import AsJson, Encoding, HasHeader, LabelColumn, TextColumn
from guide._cli.output import print_json, progress_bar, say
from guide._cli.parameters import Argument, Option, UsageError
from guide._paths import Paths


def evaluate(
    model: Annotated[
        str,
        Argument(metavar="TARGET-or-PATH", help="Such as spam, spam@2 or new/model.tflite."),
    ],
    data: Annotated[
        Path,
        Argument(
            exists=True,
            allow_dash=True,
            help="A labelled CSV, TSV or JSON Lines file, or a folder of inputs.",
        ),
    ],
    against: Annotated[
        str | None,
        Option(help="Another model, a version (@1), or a setting (delegate=none)."),
    ] = None,
    text_column: TextColumn = None,
    label_column: LabelColumn = None,
    has_header: HasHeader = None,
    encoding: Encoding = None,
    rename: Annotated[
        list[str] | None,
        Option(metavar="OLD=NEW", help="Read a label of the data as one of the model's."),
    ] = None,
    labels: Annotated[
        Path | None,
        Option(exists=True, dir_okay=False, help="A folder's labels, if not its labels.txt."),
    ] = None,
    classes: Annotated[
        Path | None,
        Option(exists=True, dir_okay=False, help="A tensor model's classes, one a line."),
    ] = None,
    scores: Annotated[
        str | None, Option(help="The output that holds a tensor model's scores.")
    ] = None,
    top_k: Annotated[int, Option(min=1, help="The most guesses to give credit for.")] = 5,
    as_json: AsJson = False,
) -> int:
    """Measure a model on labelled examples, alone or against another."""
    from guide._cli.evaluate_output import as_document, print_report
    from guide._evaluation.examples import Reading, read_folder, read_table, renamed
    from guide._evaluation.measure import measure
    from guide._evaluation.model import loaded, settings_for
    from guide._evaluation.predictors import Predictor, TensorPredictor, TextPredictor
    from guide._evaluation.subjects import parse_pair, parse_subject

    paths, settings = Paths.find(), read_settings()
    try:
        subjects = parse_pair(model, against, data) if against else (parse_subject(model, data),)
        for subject in subjects:
            settings_for(subject, settings)
    except ValueError as error:
        raise UsageError(str(error)) from None
    if labels and not data.is_dir():
        raise UsageError("--labels is for a folder. For a table, use --label-column.")

    reading = Reading(
        text_column=text_column,
        label_column=label_column,
        encoding=encoding,
        has_header=has_header,
        notify=say,
    )
    if data.is_dir():
        examples = read_folder(data, labels, reading, ignored=classes)
    else:
        examples = read_table(data, reading)
    examples = renamed(examples, _renamings(rename or ()))
    class_names = reading.labels(classes) if classes else None

    with ExitStack() as stack:
        predictors: list[Predictor] = []
        for subject in subjects:
            each = stack.enter_context(loaded(subject, paths, settings))
            if isinstance(examples[0].content, str):
                predictors.append(TextPredictor(each))
            else:
                predictors.append(TensorPredictor(each, class_names, scores))
            if subject.settings:  # What was asked for may have been passed over.
                for note in each.profile.notes:
                    say(f"{each.name}: {note}")
        with progress_bar("Evaluating", len(examples), prints_meanwhile=False) as show_progress:
            results = measure(predictors, examples, top_k, notify=say, show_progress=show_progress)

    if as_json:
        print_json(as_document(results))
    else:
        print_report(results)
    return 1 if any(result.scores.failed for result in results) else 0


def _renamings(given: Sequence[str]) -> dict[str, str]:
    renamings = {old: new for old, _, new in (each.partition("=") for each in given)}
    if not all(old and new for old, new in renamings.items()):
        raise UsageError("write --rename as OLD=NEW, such as 1=spam.")
    return renamings
