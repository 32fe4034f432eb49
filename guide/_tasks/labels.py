"""Checks the caller's own labels. Messages give their places, and never their words."""

from collections.abc import Sequence

from guide._errors import EmptyOrInvalidInput, GuideError, LimitExceeded
from guide._tasks.work import TextLimits, Work, placed

MAX_LABELS = 512
_MAX_BYTES = 4096


def use_labels(
    work: Work, labels: Sequence[str] | None, template: str | None, multi_label: bool | None
) -> None:
    try:
        if labels is None:
            raise EmptyOrInvalidInput("template and multi_label go with labels. Give those too.")
        work.options_size += _measure_labels(labels)
        work.options_size += 0 if template is None else _measure_template(template)
    except GuideError as fault:
        work.refuse(fault)
        return
    work.options |= {"labels": list(labels), "template": template, "multi_label": bool(multi_label)}
    work.in_steps_by = "long_text.labels"


def _measure_labels(labels: Sequence[str]) -> int:
    if not labels:
        raise EmptyOrInvalidInput("labels is empty. Give at least one, or leave it out.")
    if len(labels) > MAX_LABELS:
        raise LimitExceeded(
            f"There are {len(labels):,} labels, over the limit of {MAX_LABELS}. "
            "Ask for broad ones first, or for some at a time with multi_label."
        )
    size, places = 0, dict[str, int]()
    for place, label in enumerate(labels):
        size += _measure(label.strip() and label, f"labels[{place}]")
        if (first := places.setdefault(label, place)) != place:
            raise EmptyOrInvalidInput(f"labels[{place}] repeats labels[{first}]. Give each once.")
    return size


def _measure_template(template: str) -> int:
    size = _measure(template, "template")
    if "{}" not in template or template.count("{") + template.count("}") != 2:
        raise EmptyOrInvalidInput(
            "template must hold {} once, where the label goes, and no other brace."
        )
    return size


def _measure(text: str, place: str) -> int:
    size = TextLimits(_MAX_BYTES).measure(text)
    if isinstance(size, GuideError):
        raise placed(size, place)
    return size
