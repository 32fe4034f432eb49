"""What `guide eval` prints."""

import sys
from collections.abc import Sequence
from dataclasses import asdict
from decimal import ROUND_FLOOR, Context
from itertools import chain
from typing import Any

from guide._cli.output import plain_row, print_table
from guide._evaluation.label_sets import SetScores
from guide._evaluation.measure import Measurement
from guide._evaluation.metrics import Scores
from guide._tables.table import label_key
from guide._wording import printable

Rows = list[list[object]]

_MOST_LABELS_ON_A_TERMINAL = 40
_NO_LABEL = "(none)"


def as_document(results: Sequence[Measurement]) -> dict[str, Any]:
    first, *others = results
    document = _facts(first)
    for second in others:
        document["against"] = _facts(second)
        document["comparison"] = asdict(first.compared_with(second))
    return document


def _facts(result: Measurement) -> dict[str, Any]:
    model = result.model
    identity = {"model": model.name, "version": model.version, "digest": model.digest}
    asked = {"zero_shot": asdict(result.own_labels)} if result.own_labels else {}
    return identity | asdict(model.info) | asked | asdict(result.scores)


def print_report(results: Sequence[Measurement]) -> None:
    marks = [" A", " B"] if len(results) > 1 else [""]
    summaries = [_summary(result) for result in results]
    names = dict.fromkeys(chain(*sorted(summaries, key=len, reverse=True)))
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
            rows = [[c.label or _NO_LABEL, c.predicted or _NO_LABEL, c.count] for c in confusions]
            _print_section(["Label", f"Mistaken{mark and f' by{mark}'} for", "Times"], rows)
    if len(results) > 1:
        print(f"\n{printable(_verdict(*results))}")


def _title(result: Measurement, mark: str) -> str:
    return f"{mark.strip()}: {result.model.name}" if mark else result.model.name


def _print_section(headings: list[str], rows: Rows) -> None:
    if not sys.stdout.isatty():  # A report has several tables, so even a pipe needs headings.
        print(plain_row(headings))
    print_table(headings, rows)


def _summary(result: Measurement) -> dict[str, object]:
    model, scores = result.model, result.scores
    return {
        "Version": model.version,
        "Delegate": model.info.delegate,
        "Threads": model.info.num_threads,
        **({"Zero-shot labels": len(result.own_labels.labels)} if result.own_labels else {}),
        "Examples": scores.examples,
        "Failed": scores.failed,
        **(_set_figures(scores) if isinstance(scores, SetScores) else _ranking_figures(scores)),
        **{f"Latency {name}": f"{ms:.3f} ms" for name, ms in scores.latency_ms.items()},
    }


def _ranking_figures(scores: Scores) -> dict[str, object]:
    return {
        "Accuracy": _percent(scores.accuracy),
        **{f"Top-{k}": _percent(share) for k, share in scores.top_k.items() if k > 1},
        "Macro F1": _percent(scores.macro_f1),
    }


def _set_figures(scores: SetScores) -> dict[str, object]:
    figures: dict[str, object] = {"Threshold": f"{scores.threshold:g}"}
    figures["Accuracy"] = _percent(scores.accuracy)
    for kind, average in scores.averages.items():
        for name, share in (
            ("precision", average.precision),
            ("recall", average.recall),
            ("F1", average.f1),
        ):
            figures[f"{kind.capitalize()} {name}"] = _percent(share)
    figures["Best threshold"] = "n/a"
    if scores.best_threshold is not None:
        # Rounded up, it would leave out the very score that it is.
        least = Context(3, ROUND_FLOOR).create_decimal(repr(scores.best_threshold))
        figures["Best threshold"] = f"{least:f} (micro F1 {_percent(scores.best_micro_f1)})"
    return figures


def _label_rows(results: Sequence[Measurement]) -> Rows:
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


def _verdict(first: Measurement, second: Measurement) -> str:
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
