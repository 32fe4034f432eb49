"""`guide train` and `guide eval`, which take labelled examples."""

import os
import shlex
import sys
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from guide._cli.inputs import AsJson, Encoding, HasHeader, InputFile, OutputFile, read_settings
from guide._cli.output import check_output, plain_row, print_json, print_table, progress_bar, say
from guide._cli.parsing import Argument, Option, UsageError
from guide._model_io import as_guide_errors, write_model
from guide._paths import Paths
from guide._tables.labelled import Reading, read_labelled
from guide._tables.several_labels import LabelCells
from guide._tables.table import label_key
from guide._wording import printable
from targets import authoring

if TYPE_CHECKING:
    from guide._evaluation.measure import Measurement

Rows = list[list[object]]

_FEW_HELD_OUT = 50
_MOST_LABELS_ON_A_TERMINAL = 40


@dataclass(frozen=True)
class TableOptions:
    text_column: Annotated[
        str | None,
        Option("--text-column", "--column", help="The column of texts: a name or a number."),
    ] = None
    label_column: Annotated[
        str | None, Option("--label-column", help="The column of labels: a name or a number.")
    ] = None
    has_header: HasHeader = None
    encoding: Encoding = None
    label_separator: Annotated[
        str | None, Option(help="What stands between the labels of a text that has several.")
    ] = None
    whole_labels: Annotated[
        bool, Option("--whole-labels", help="Each cell is one label, whatever signs it holds.")
    ] = False

    def reading(self) -> Reading:
        if self.label_separator and self.whole_labels:
            raise UsageError("give --label-separator or --whole-labels, not both.")
        cells = LabelCells(self.label_separator, self.whole_labels)
        return Reading(
            self.text_column, self.label_column, self.encoding, self.has_header, say, cells
        )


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
    output: Annotated[Path, OutputFile(help="Such as spam.model.")],
    table: TableOptions,
    seed: Annotated[int, Option(min=0, help="One seed and one file give one model.")] = 0,
) -> None:
    """Train a small text classifier on your own labelled examples."""
    check_output(output, data)
    examples = read_labelled(data, table.reading())

    # The products are so small that more threads would only wait for each other.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    with (
        as_guide_errors(data),
        progress_bar("Training", 1, prints_meanwhile=False) as show_progress,
    ):
        several = bool(table.label_separator)
        learned = authoring.train(examples, seed, show_progress, several_labels=several)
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
    *,
    against: Annotated[
        str | None,
        Option(help="Another model, a version (@1), or a setting (delegate=none)."),
    ] = None,
    table: TableOptions,
    rename: Annotated[
        list[str] | None,
        Option(metavar="OLD=NEW", help="Read a label of the data as one of the model's."),
    ] = None,
    labels: Annotated[
        Path | None, InputFile(help="A folder's labels, if not its labels.txt.")
    ] = None,
    classes: Annotated[Path | None, InputFile(help="A tensor model's classes, one a line.")] = None,
    scores: Annotated[
        str | None, Option(help="The output that holds a tensor model's scores.")
    ] = None,
    top_k: Annotated[int, Option(min=1, help="The most guesses to give credit for.")] = 5,
    as_json: AsJson = False,
) -> int:
    """Measure a model on labelled examples, alone or against another."""
    from guide._evaluation.examples import read_folder, read_labels, read_table, relabelled
    from guide._evaluation.measure import measure
    from guide._evaluation.model import Predictor, TensorPredictor, TextPredictor, loaded
    from guide._evaluation.subjects import parse_pair, parse_subject

    paths, settings = Paths.find(), read_settings()
    try:
        subjects = parse_pair(model, against, data) if against else (parse_subject(model, data),)
        for subject in subjects:
            subject.settings_under(settings)
    except ValueError as error:
        raise UsageError(str(error)) from None
    if labels and not data.is_dir():
        raise UsageError("--labels is for a folder. For a table, use --label-column.")

    reading = table.reading()
    if data.is_dir():
        examples = read_folder(data, labels, reading, ignored=classes)
    else:
        examples = read_table(data, reading)
    examples = relabelled(examples, reading.cells, _renamings(rename or ()))
    class_names = read_labels(classes, table.encoding) if classes else None

    with ExitStack() as stack:
        predictors: list[Predictor] = []
        for subject in subjects:
            each = stack.enter_context(loaded(subject, paths, settings, say))
            if isinstance(examples[0].content, str):
                predictors.append(TextPredictor(each))
            else:
                predictors.append(TensorPredictor(each, class_names, scores))
            if subject.settings:  # What was asked for may have been passed over.
                for note in each.info.notes:
                    say(f"{each.name}: {note}")
        with progress_bar("Evaluating", len(examples), prints_meanwhile=False) as progress:
            results = measure(
                predictors, examples, top_k, cells=reading.cells, notify=say, show_progress=progress
            )

    if as_json:
        print_json(_as_document(results))
    else:
        _print_report(results)
    return 1 if any(result.scores.failed for result in results) else 0


def _renamings(given: Sequence[str]) -> dict[str, str]:
    renamings = {old: new for old, _, new in (each.partition("=") for each in given)}
    if not all(old and new for old, new in renamings.items()):
        raise UsageError("write --rename as OLD=NEW, such as 1=spam.")
    return renamings


def _as_document(results: Sequence["Measurement"]) -> dict[str, Any]:
    first, *others = results
    document = _facts(first)
    for second in others:
        document["against"] = _facts(second)
        document["comparison"] = asdict(first.compared_with(second))
    return document


def _facts(result: "Measurement") -> dict[str, Any]:
    model = result.model
    identity = {"model": model.name, "version": model.version, "digest": model.digest}
    return identity | asdict(model.info) | asdict(result.scores)


def _print_report(results: Sequence["Measurement"]) -> None:
    marks = [" A", " B"] if len(results) > 1 else [""]
    summaries = [_summary(result) for result in results]
    names = max(summaries, key=len)
    _print_section(
        ["Model", *(_title(result, mark) for result, mark in zip(results, marks, strict=True))],
        [[name, *(summary.get(name) for summary in summaries)] for name in names],
    )

    print()
    rows = _label_rows(results)
    shown = rows[:_MOST_LABELS_ON_A_TERMINAL] if sys.stdout.isatty() else rows
    headings = [f"{figure}{mark}" for figure in ("Precision", "Recall") for mark in marks]
    _print_section(["Label", "Examples", *headings], shown)
    if len(rows) > len(shown):
        print(f"{len(rows) - len(shown):,} rarer labels are in --json.")

    for result, mark in zip(results, marks, strict=True):
        if confusions := result.scores.confusions:
            print()
            rows = [[each.label, each.predicted, each.count] for each in confusions]
            _print_section(["Label", f"Mistaken{mark and f' by{mark}'} for", "Times"], rows)
    if len(results) > 1:
        print(f"\n{printable(_verdict(*results))}")


def _title(result: "Measurement", mark: str) -> str:
    return f"{mark.strip()}: {result.model.name}" if mark else result.model.name


def _print_section(headings: list[str], rows: Rows) -> None:
    if not sys.stdout.isatty():  # A report has several tables, so even a pipe needs headings.
        print(plain_row(headings))
    print_table(headings, rows)


def _summary(result: "Measurement") -> dict[str, object]:
    model, scores = result.model, result.scores
    return {
        "Version": model.version,
        "Delegate": model.info.delegate,
        "Threads": model.info.num_threads,
        "Examples": scores.examples,
        "Failed": scores.failed,
        "Accuracy": _percent(scores.accuracy),
        **{f"Top-{k}": _percent(share) for k, share in scores.top_k.items() if k > 1},
        "Macro F1": _percent(scores.macro_f1),
        **{f"Latency {name}": f"{ms:.3f} ms" for name, ms in scores.latency_ms.items()},
    }


def _label_rows(results: Sequence["Measurement"]) -> Rows:
    """Two models may spell one label differently."""
    by_key = [{label_key(label): label for label in result.scores.labels} for result in results]
    labels = list(results[0].scores.labels)
    labels += [label for key, label in by_key[-1].items() if key not in by_key[0]]
    rows: Rows = []
    for label in labels:
        found = [
            result.scores.labels.get(label)
            or result.scores.labels.get(keys.get(label_key(label), label))
            for result, keys in zip(results, by_key, strict=True)
        ]
        precisions = [_percent(scores.precision if scores else None) for scores in found]
        recalls = [_percent(scores.recall if scores else None) for scores in found]
        examples = max(scores.examples for scores in found if scores)
        rows.append([label, examples, *precisions, *recalls])
    return rows


def _verdict(first: "Measurement", second: "Measurement") -> str:
    comparison = first.compared_with(second)
    wins, losses = comparison.only_first_right, comparison.only_second_right
    if not wins and not losses:
        return "A and B get the same examples right."
    counts = f"Only A gets {wins:,} right, and only B {losses:,}"
    chance = "p < 0.001" if comparison.p_value < 0.001 else f"p = {comparison.p_value:.3f}"
    if not comparison.is_significant:
        return f"Neither is clearly better. {counts}, which may be chance ({chance})."
    better = f"A ({first.model.name})" if wins > losses else f"B ({second.model.name})"
    return f"{better} is better. {counts} ({chance})."


def _percent(share: float | None) -> str:
    return "n/a" if share is None else f"{share:.2%}"
