"""The rules of calls on texts, which the daemon and `guide.load` share."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any

from guide._errors import EmptyOrInvalidInput, GuideError, LimitExceeded

DEFAULT_TOP_K = 5


def measure(text: str, most_bytes: int, setting: str | None) -> int | GuideError:
    """A text's length in UTF-8, or why no model may see it. `setting` changes `most_bytes`."""
    try:
        size = len(text) if text.isascii() else len(text.encode())
    except UnicodeEncodeError as error:
        return EmptyOrInvalidInput(
            f"Character {error.start + 1} of the text is a lone surrogate, or a byte that is "
            "not UTF-8. Send valid Unicode."
        )
    if size == 0:
        return EmptyOrInvalidInput("The text is empty. Send at least one character.")
    if size > most_bytes:
        way_out = f"Send its start, or raise {setting}" if setting else "Send its start"
        return LimitExceeded(f"The text is longer than {most_bytes:,} bytes. {way_out}.")
    return size


def measure_all(
    texts: Sequence[str], most_bytes: int, setting: str | None
) -> tuple[list[int], dict[int, GuideError]]:
    """The lengths of the texts that a model may see, and the others' faults by position."""
    with suppress(UnicodeEncodeError):
        sizes = list(map(len, map(str.encode, texts)))
        if all(sizes) and max(sizes, default=0) <= most_bytes:
            return sizes, {}
    measures = [measure(text, most_bytes, setting) for text in texts]
    faults = {place: each for place, each in enumerate(measures) if isinstance(each, GuideError)}
    return [each for each in measures if isinstance(each, int)], faults


def first_of(faults: Mapping[int, GuideError], parameter: str) -> GuideError:
    """For calls whose answer has no place for one text's failure."""
    return placed(faults[min(faults)], f"{parameter}[{min(faults)}]")


def without(texts: Sequence[str], faults: Mapping[int, GuideError]) -> Sequence[str]:
    return [text for place, text in enumerate(texts) if place not in faults] if faults else texts


def placed(fault: GuideError, place: str) -> GuideError:
    """The same error, for a call that has several texts."""
    return type(fault)(f"{place}: {fault.message}")


def failed_outcome(fault: GuideError) -> dict[str, str]:
    return {"error": type(fault).__name__, "message": fault.message}


def topics_by_column(rows: Sequence[Sequence[Any]]) -> dict[str, object]:
    """GetTopics' reply, from the worker's answer for each host."""
    topics, sources, names = ([row[column] for row in rows] for column in range(3))
    reply: dict[str, object] = {"topics": topics, "sources": sources}
    return reply if not names or None in names else reply | {"names": names}
