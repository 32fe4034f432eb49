"""What a worker is given for a call: for texts, those that a model may see, and their costs."""

import sys
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from numbers import Integral
from typing import Any, NamedTuple

from guide._errors import EmptyOrInvalidInput, GuideError, LimitExceeded

# A text's cost is taken to grow with its length, up to a point that few models read past.
_COST_OF_A_TEXT, _MOST_BYTES_READ = 16, 4096


@dataclass(slots=True, eq=False, repr=False)
class Work:
    """A call as a worker gets it: items that it answers one by one, and in any company."""

    items: Sequence[object]
    sizes: Sequence[int]
    """Each item's length in bytes."""
    costs: Sequence[int]
    """Each item's likely time, in a unit of the task's own."""
    options: dict[str, Any] = field(default_factory=dict)
    """The keyword arguments of the worker's `answer`."""
    options_size: int = 0
    """The length in bytes of any input among the options."""
    faults: Mapping[int, GuideError] = field(default_factory=dict)
    """Why items were left out, by their place in the call."""
    refusal: GuideError | None = None
    """Why the whole input is unfit. It is raised, and traced, once the target is known good."""
    has_even_answers: bool = False
    """Whether all items' answers are about as long, so that the first few tell the whole."""
    in_steps_by: str | None = None
    """For texts of which one may take long: the module that answers them a step at a time."""

    def refuse(self, fault: GuideError) -> None:
        self.refusal = self.refusal or fault


class LazyTexts(Sequence[str]):
    """Texts that are made when asked for, and so are never all in memory."""

    def __init__(self, keys: Sequence[Any], text_at: Callable[[Any], str]) -> None:
        self._keys = keys
        self._text_at = text_at

    def __len__(self) -> int:
        return len(self._keys)

    def __iter__(self) -> Iterator[str]:
        return map(self._text_at, self._keys)

    def __getitem__(self, index: int | slice) -> Any:
        if isinstance(index, slice):
            return list(map(self._text_at, self._keys[index]))
        return self._text_at(self._keys[index])


class TextLimits(NamedTuple):
    max_bytes: int
    max_texts: int = sys.maxsize
    are_settings: bool = False
    """Whether the user can raise them."""
    max_answer_bytes: int = sys.maxsize

    def measure(self, text: str) -> int | GuideError:
        """A text's length in UTF-8, or why no model may see it."""
        try:
            size = len(text) if text.isascii() else len(text.encode())
        except UnicodeEncodeError as error:
            return EmptyOrInvalidInput(
                f"Character {error.start + 1} of the text is a lone surrogate, or a byte that is "
                "not UTF-8. Send valid Unicode."
            )
        if size == 0:
            return EmptyOrInvalidInput("The text is empty. Send at least one character.")
        if size > self.max_bytes:
            or_raise = ", or raise limits.max_text_bytes" if self.are_settings else ""
            return LimitExceeded(
                f"The text is longer than {self.max_bytes:,} bytes. Send its start{or_raise}."
            )
        return size


def one_text(text: str, limits: TextLimits, options: dict[str, Any]) -> Work:
    """For a call whose only text's fault is its own."""
    size = limits.measure(text)
    if isinstance(size, GuideError):
        return Work([], [len(text.encode(errors="replace"))], [], options, refusal=size)
    cost = _COST_OF_A_TEXT + (size if size < _MOST_BYTES_READ else _MOST_BYTES_READ)
    return Work([text], [size], [cost], options)


def each_text(texts: Sequence[str], limits: TextLimits, **options: Any) -> Work:
    """An item for each text that a model may see. The others become faults."""
    if len(texts) > limits.max_texts:
        raise LimitExceeded(
            f"The batch has {len(texts):,} texts, over the limit of {limits.max_texts:,}. "
            "Split it, or raise limits.max_batch_texts."
        )
    with suppress(UnicodeEncodeError):  # Nearly always all are fit, and this is far quicker.
        sizes = list(map(len, map(str.encode, texts)))
        if all(sizes) and max(sizes, default=0) <= limits.max_bytes:
            return Work(texts, sizes, costs_of(sizes), options)
    measures = list(map(limits.measure, texts))
    faults = {place: each for place, each in enumerate(measures) if isinstance(each, GuideError)}
    places = [place for place in range(len(texts)) if place not in faults]
    sizes = [each for each in measures if isinstance(each, int)]
    return Work(
        LazyTexts(places, texts.__getitem__), sizes, costs_of(sizes), options, faults=faults
    )


def all_texts(parameter: str, texts: Sequence[str], limits: TextLimits, **options: Any) -> Work:
    """For a call whose reply has no place for one text's fault, so that the first fails it."""
    work = each_text(texts, limits, **options)
    if work.faults:
        first = min(work.faults)
        work.refusal = placed(work.faults[first], f"{parameter}[{first}]")
    return work


def costs_of(sizes: Iterable[int]) -> list[int]:
    return [_COST_OF_A_TEXT + (n if n < _MOST_BYTES_READ else _MOST_BYTES_READ) for n in sizes]


def pair_with(work: Work, parameter: str, text: str, limits: TextLimits) -> None:
    """The model reads this text beside each item."""
    size = limits.measure(text)
    if isinstance(size, GuideError):
        work.refusal = placed(size, parameter)
    else:
        work.options[parameter], work.options_size = text, size
        work.costs = costs_of(size + each for each in work.sizes)


def joined_lists(lists: Iterable[bytes]) -> bytes:
    """As JSON, like each of them."""
    return b"[%b]" % b",".join(filter(None, (each[1:-1].strip() for each in lists)))


def placed(fault: GuideError, place: str) -> GuideError:
    """The same error, for a call that has several texts."""
    return type(fault)(f"{place}: {fault.message}")


def with_plain_integers(values: Mapping[str, object]) -> dict[str, object]:
    """As after a trip through JSON. Strict checks would refuse numpy's."""
    return {
        name: int(value) if isinstance(value, Integral) and not isinstance(value, bool) else value
        for name, value in values.items()
    }


def listed(texts: Iterable[str]) -> list[str]:
    if isinstance(texts, str):
        raise TypeError("This call takes a list of strings. Put a single one in a list.")
    return list(texts)
