"""Where the sequence lies in a tensor."""

from dataclasses import dataclass, field
from math import prod
from typing import Any, NamedTuple

from numpy.typing import NDArray

from targets.tflite.edit.graph import Shape, UnsupportedGraph


class SequenceSpan(NamedTuple):
    """Element i belongs to position `i // stride % size` of the sequence.

    `size` is the graph's length, or near it where the graph has trimmed or padded the ends.
    """

    stride: int
    size: int

    @property
    def extent(self) -> int:
        return self.stride * self.size


@dataclass
class Layout:
    """A tensor's spans, over its flat row-major elements, so that no reshape can disturb them.

    Attention scores have two. Methods that take an axis count strides along that axis instead.
    """

    shape: Shape
    spans: set[SequenceSpan] = field(default_factory=set)

    @property
    def rank(self) -> int:
        return len(self.shape)

    def viewed_as(self, *shape: int) -> "Layout":
        """The same tensor under another shape. Spans added to either show in both."""
        if prod(shape) != prod(self.shape):
            raise UnsupportedGraph("an operator's shapes are inconsistent")
        return Layout(shape, self.spans)

    def along(self, axis: int) -> set[SequenceSpan]:
        inner = self._stride(axis)
        return {
            SequenceSpan(span.stride // inner, span.size)
            for span in self.spans
            if span.stride % inner == 0 and inner * self.shape[axis] % span.extent == 0
        }

    def is_sequence(self, axis: int) -> bool:
        """Whether the axis is the sequence alone, not merged with another."""
        return SequenceSpan(1, self.shape[axis]) in self.along(axis)

    def add(self, axis: int, span: SequenceSpan) -> None:
        if self.shape[axis] % span.extent:
            raise UnsupportedGraph("the sequence is cut into pieces")
        self.spans.add(SequenceSpan(span.stride * self._stride(axis), span.size))

    def add_sequence(self, axis: int) -> None:
        self.add(axis, SequenceSpan(1, self.shape[axis]))

    def shortened(self, by: int) -> Shape:
        """The shape once `by` positions are gone from the sequence's end."""
        shape, unplaced = list(self.shape), len(self.spans)
        for axis in range(self.rank):
            for span in self.along(axis):
                shape[axis] = shape[axis] // span.size * (span.size - by)
                unplaced -= 1
        if unplaced:
            raise UnsupportedGraph("the sequence is spread over several axes")
        if any(span.size <= by for span in self.spans):
            raise UnsupportedGraph("nothing would be left of the sequence")
        return tuple(shape)

    def cut(self, values: NDArray[Any], by: int) -> NDArray[Any]:
        """The values that belong to the remaining positions."""
        shape = self.shortened(by)
        # Outermost first, which leaves the strides of the others as they were.
        for span in sorted(self.spans, reverse=True):
            values = values.reshape(-1, span.size, span.stride)[:, : span.size - by]
        return values.reshape(shape)

    def _stride(self, axis: int) -> int:
        return prod(self.shape[axis % self.rank + 1 :])


def tie(one: Layout, axis: int, other: Layout, other_axis: int) -> None:
    """These two axes are the same thing: what either knows of the sequence holds for both."""
    for span in one.along(axis) | other.along(other_axis):
        one.add(axis, span)
        other.add(other_axis, span)
