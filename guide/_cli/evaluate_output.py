"""The report of `guide eval`, for one model or for two side by side."""

import sys
from collections.abc import Sequence
from dataclasses import asdict
from typing import Any

from guide._cli.output import plain_row, print_table
from guide._evaluation.measure import Result
from guide._evaluation.metrics import compare
from guide._tables.names import label_key
from guide._wording import printable

Rows = list[list[object]]

_MOST_LABELS_ON_A_TERMINAL = 40


def as_document(results: Sequence[Result]) -> dict[str, Any]:
    first, *others = results
    document = _facts(first)
    for second in others:
        document["against"] = _facts(second)
        document["comparison"] = asdict(compare(first.is_right, second.is_right))
    return document


def _facts(result: Result) -> dict[str, Any]:
    model = result.model
    identity = {"model": model.name, "version": model.version, "digest": model.digest}
    return identity | asdict(model.profile) | asdict(result.scores)


def print_report(results: Sequence[Result]) -> None:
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


def _title(result: Result, mark: str) -> str:
    return f"{mark.strip()}: {result.model.name}" if mark else result.model.name


def _print_section(headings: list[str], rows: Rows) -> None:
    if not sys.stdout.isatty():  # A report has several tables, so even a pipe needs headings.
        print(plain_row(headings))
    print_table(headings, rows)


def _summary(result: Result) -> dict[str, object]:
    model, scores = result.model, result.scores
    return {
        "Version": model.version,
        "Delegate": model.profile.delegate,
        "Threads": model.profile.num_threads,
        "Examples": scores.examples,
        "Failed": scores.failed,
        "Accuracy": _percent(scores.accuracy),
        **{f"Top-{k}": _percent(share) for k, share in scores.top_k.items() if k > 1},
        "Macro F1": _percent(scores.macro_f1),
        **{f"Latency {name}": f"{ms:.3f} ms" for name, ms in scores.latency_ms.items()},
    }


def _label_rows(results: Sequence[Result]) -> Rows:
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


def _verdict(first: Result, second: Result) -> str:
    comparison = compare(first.is_right, second.is_right)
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
